package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nodekit/nodekit/internal/printers"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/ruledoc"
	"github.com/nodekit/nodekit/internal/rules"
)

type explainResult struct {
	Findings report.Findings `json:"findings"`
	Rules    []ruledoc.Rule  `json:"rules"`
}

func newExplainRuleCommand(s *streams) *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use:     "explain [RULE]",
		Short:   "Say what a finding's rule means, and how to fix it",
		Long:    "Print a rule's severity, meaning and fix. Without RULE, list the rules.",
		Example: "  nodekit explain rollout-blocked\n  nodekit explain -o json",
		Args:    argsBetween(0, 1),
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			groups, err := ruledoc.Groups()
			if err != nil || len(args) > 0 {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return ruleNamesIn(groups...), cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(_ *cobra.Command, args []string) error {
			groups, err := ruledoc.Groups()
			if err == nil && len(args) > 0 {
				groups, err = onlyRule(groups, args[0])
			}
			switch {
			case err != nil:
				return err
			case output == outputJSON:
				result := explainResult{Findings: report.Findings{}}
				for _, group := range groups {
					result.Rules = append(result.Rules, group.Rules...)
				}
				return printers.WriteJSON(s.out, result)
			case len(args) > 0:
				writeRule(s, groups[0].Rules[0], groups[0].Page)
			default:
				for _, group := range groups {
					fmt.Fprintf(s.out, "%s:\n", group.Title)
					printers.WriteWrapped(s.out, "  ", strings.Join(ruleNamesIn(group), " "))
				}
			}
			return nil
		},
	}
	addOutput(cmd, &output)
	return cmd
}

// onlyRule returns the group of the named rule, with that rule alone.
func onlyRule(groups []ruledoc.Group, name string) ([]ruledoc.Group, error) {
	for _, group := range groups {
		if i := slices.Index(ruleNamesIn(group), name); i >= 0 {
			group.Rules = group.Rules[i : i+1]
			return []ruledoc.Group{group}, nil
		}
	}
	if nearest, found := rules.Nearest(name, ruleNamesIn(groups...)); found {
		return nil, fmt.Errorf("there is no rule %s; did you mean %s?", rules.Quote(name), nearest)
	}
	return nil, fmt.Errorf("there is no rule %s; 'nodekit explain' lists them", rules.Quote(name))
}

func ruleNamesIn(groups ...ruledoc.Group) (names []string) {
	for _, group := range groups {
		for _, rule := range group.Rules {
			names = append(names, rule.Name)
		}
	}
	return names
}

func writeRule(s *streams, rule ruledoc.Rule, page string) {
	fmt.Fprintln(s.out, rule.Name)
	printers.WriteWrapped(s.out, "  ", rule.Meaning)
	printers.WriteWrapped(s.out, "  severity: ", rule.SeverityText())
	if rule.Fix != "" {
		printers.WriteWrapped(s.out, "  fix: ", rule.Fix)
	}
	fmt.Fprintf(s.out, "  more: https://github.com/nodekit/nodekit/blob/main/docs/%s\n", page)
}
