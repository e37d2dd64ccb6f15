package poolspec

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/bootstrap/kairos"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
)

// SetLayout records the policy's result for Spec: the layout, or the errors as findings.
func (p *Pool) SetLayout(layout bootstrap.Layout, errs field.ErrorList, opts *nodepool.Options) {
	p.Bootstrap.OS, p.Bootstrap.Format = cmp.Or(opts.OS, p.Bootstrap.OS), cmp.Or(opts.Format, p.Bootstrap.Format)
	if p.ReportFaults(report.Error, errs); len(errs) > 0 {
		return
	}
	p.Bootstrap.Layout = &layout
	if p.Bootstrap.OS != nodepool.Kairos { // Talos has no limits of its own
		return
	}
	if _, err := (kairos.Backend{Format: kairos.Format(p.Bootstrap.Format)}).Render(layout.Registration); err != nil {
		p.Report(report.Error, rules.BackendLimit, p.Locate(p.Path.Child("labels").String()), err.Error(), "")
	}
}

// ReportFaults reports errors of the policy as the pool's findings.
func (p *Pool) ReportFaults(severity report.Severity, errs field.ErrorList) {
	// A value of the wrong type was reported already. The policy's error about it would only mislead.
	misread := map[string]bool{}
	for _, finding := range p.Findings {
		if finding.Rule == rules.WrongType {
			misread[finding.Field] = true
		}
	}
	for _, err := range errs {
		entry := err.Field[:strings.LastIndex(err.Field, "]")+1]
		if at := p.Locate(err.Field); !misread[at.Field] && !misread[entry] {
			message, fix := rules.Explain(err)
			p.Report(severity, err.Origin, at, message, withFlag(err, fix))
		}
	}
}

// withFlag words a fix for the command line, where the policy is a set of flags.
func withFlag(err *field.Error, fix string) string {
	if rest, ok := strings.CutSuffix(fix, "allow the key in the policy"); ok {
		return fmt.Sprintf("%spass --allow-key %s", rest, err.BadValue)
	}
	return fix
}

// SuggestSyncedKey returns a note for a bootstrap label that replaces the nodes, if another key would not.
func (p *Pool) SuggestSyncedKey(key string, at report.Location) report.Findings {
	domain, name, qualified := strings.Cut(key, "/")
	if !qualified {
		name = key
	} else if rules.Under(domain, []string{"nvidia.com", "cluster-api"}) || domain == "node.kubernetes.io" {
		return nil // other components read these by their exact names
	}
	return report.Findings{p.Finding(report.Note, rules.LabelReplacesNodes, at,
		"a node gets "+key+" only when it joins, so this edit replaces the pool's nodes",
		"use node-restriction.kubernetes.io/"+name+", which changes in place and which a kubelet cannot set on itself")}
}
