// Package ruledoc holds each rule's meaning and fix, for "nodekit explain" and docs/rules.md.
package ruledoc

import (
	"cmp"
	_ "embed"
	"fmt"

	"sigs.k8s.io/yaml"
)

//go:embed rules.yaml
var table []byte

// Rule describes the findings of one name. Its texts are Markdown without links.
type Rule struct {
	Name string `json:"name"`
	// Severity is the usual one, and SeverityDetail tells of any exception.
	Severity       string `json:"severity"`
	SeverityDetail string `json:"severityDetail"`
	Meaning        string `json:"meaning"`
	// Fix is empty where there is nothing to do.
	Fix string `json:"fix"`
}

// SeverityText returns the severity with its exceptions.
func (r Rule) SeverityText() string {
	if r.SeverityDetail == "" {
		return r.Severity
	}
	return r.Severity + "; " + r.SeverityDetail
}

// Group is the rules of one subject.
type Group struct {
	Title string `json:"title"`
	// Page is the file in docs/ that says more.
	Page string `json:"page"`
	// Severity, if set, is that of most of the rules.
	Severity string `json:"severity"`
	Rules    []Rule `json:"rules"`
}

// Groups returns every rule, each with its severity.
func Groups() ([]Group, error) {
	var groups []Group
	if err := yaml.UnmarshalStrict(table, &groups); err != nil {
		return nil, fmt.Errorf("rules.yaml: %w", err)
	}
	for _, group := range groups {
		for i, rule := range group.Rules {
			group.Rules[i].Severity = cmp.Or(rule.Severity, group.Severity)
		}
	}
	return groups, nil
}
