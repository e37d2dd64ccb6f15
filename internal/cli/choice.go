package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// choice is a flag that takes one of a few words.
type choice struct {
	value   *string
	allowed []string
	// several is set if it takes a list, with commas.
	several bool
}

func (c choice) String() string { return *c.value }
func (c choice) Type() string   { return "string" }

func (c choice) Set(value string) error {
	if c.several {
		for word := range strings.SplitSeq(value, ",") {
			if !slices.Contains(c.allowed, word) {
				return fmt.Errorf("%q is not one of: %s", word, strings.Join(c.allowed, ", "))
			}
			if word == failNever && word != value {
				return fmt.Errorf("%s goes with no other value", word)
			}
		}
	} else if !slices.Contains(c.allowed, value) {
		return fmt.Errorf("use one of: %s", strings.Join(c.allowed, ", "))
	}
	*c.value = value
	return nil
}

// addChoice adds a flag that is checked and completed. Its default is *value.
func addChoice(cmd *cobra.Command, value *string, name, shorthand, usage string, allowed ...string) {
	choice{value: value, allowed: allowed}.add(cmd, name, shorthand, usage)
}

func (c choice) add(cmd *cobra.Command, name, shorthand, usage string) {
	cmd.Flags().VarP(c, name, shorthand, usage+": "+strings.Join(c.allowed, ", "))
	// This fails only for a flag that is missing or registered twice.
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(c.allowed, cobra.ShellCompDirectiveNoFileComp))
}

// Output formats.
const (
	outputText = "text"
	outputJSON = "json"
)

// addOutput adds -o, with text as its default, json, and any further formats.
func addOutput(cmd *cobra.Command, value *string, further ...string) {
	*value = outputText
	addChoice(cmd, value, "output", "o", "output format", append([]string{outputText, outputJSON}, further...)...)
}
