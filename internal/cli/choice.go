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
}

func (c choice) String() string { return *c.value }
func (c choice) Type() string   { return "string" }

func (c choice) Set(value string) error {
	if !slices.Contains(c.allowed, value) {
		return fmt.Errorf("use one of: %s", strings.Join(c.allowed, ", "))
	}
	*c.value = value
	return nil
}

// addChoice adds a flag that is checked and completed. Its default is *value.
func addChoice(cmd *cobra.Command, value *string, name, shorthand, usage string, allowed ...string) {
	cmd.Flags().VarP(choice{value, allowed}, name, shorthand, usage+": "+strings.Join(allowed, ", "))
	// This fails only for a flag that is missing or registered twice.
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp))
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
