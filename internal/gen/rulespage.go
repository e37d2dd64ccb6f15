package main

import (
	"bytes"
	"fmt"

	"github.com/nodekit/nodekit/internal/ruledoc"
)

// rulesPage returns docs/rules.md.
func rulesPage() ([]byte, error) {
	groups, err := ruledoc.Groups()
	if err != nil {
		return nil, err
	}
	var page bytes.Buffer
	fmt.Fprintf(&page, "# Rules\n\n<!-- %s -->\n\n", notice)
	page.WriteString("Every finding has one of these stable names, and `nodekit explain RULE` prints its entry.\n" +
		"In Go, a label or taint rule is the `Origin` of a `field.Error`, and a field ownership rule is an `ssa.Reason`.\n")
	for _, group := range groups {
		fmt.Fprintf(&page, "\n## [%s](%s)\n\n", group.Title, group.Page)
		if group.Severity != "" {
			fmt.Fprintf(&page, "The severity is %s unless stated.\n\n", group.Severity)
		}
		for _, rule := range group.Rules {
			fmt.Fprintf(&page, "- **`%s`**", rule.Name)
			if rule.SeverityText() != group.Severity {
				fmt.Fprintf(&page, " (%s)", rule.SeverityText())
			}
			fmt.Fprintf(&page, ": %s", rule.Meaning)
			if rule.Fix != "" {
				fmt.Fprintf(&page, " Fix: %s", rule.Fix)
			}
			page.WriteString("\n")
		}
	}
	return page.Bytes(), nil
}
