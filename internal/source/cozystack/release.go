package cozystack

import (
	"cmp"
	"strings"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source/poolspec"
)

// releaseOnly starts the settings that only a HelmRelease spells out. For the other
// kinds Cozystack chooses them.
const releaseOnly = "release."

// recognizeRelease returns nil for the HelmRelease of some other chart.
func recognizeRelease(d *manifest.Document) *application {
	labels, values := d.Root.Get("metadata", "labels"), d.Root.Get("spec", "values")
	release := cmp.Or(d.Root.Get("spec", "releaseName").Value(), d.Name)
	labelled := labels.Get(appsGroup + "/application.kind").Value()
	for _, chart := range []struct{ kind, prefix, requiredValue string }{
		{kindPool, "kubernetes-nodes-", "cluster"},
		{kindCluster, "kubernetes-", "nodeGroups"},
	} {
		name, prefixed := strings.CutPrefix(release, chart.prefix)
		// A release that Cozystack did not write has no labels, but the chart dictates its name.
		if labelled == chart.kind || labelled == "" && prefixed && values.Get(chart.requiredValue) != nil {
			name = cmp.Or(labels.Get(appsGroup+"/application.name").Value(), name)
			return &application{document: d, kind: chart.kind, name: name, keys: []string{"spec", "values"}}
		}
	}
	return nil
}

// readRelease records what, beside the values, decides the objects that a release renders.
func (a *application) readRelease(p *poolspec.Pool) {
	spec := p.Root(a.document).Get("spec")
	for _, name := range []string{"chart", "chartRef", "releaseName", "targetNamespace", "storageNamespace", "kubeConfig"} {
		if value := spec.Get(name); !value.Absent() {
			p.Settings[releaseOnly+name] = value.Setting(value.Node.Canonical(), report.Unknown)
		}
	}
	if patches := spec.Get("postRenderers"); patches.Node.Len() > 0 {
		p.Settings["postRenderers"] = a.digest(patches, patches.Node)
	}
	var sources []*manifest.Node
	for _, source := range spec.Get("valuesFrom").Items("a list") {
		if source.Get("name").Scalar() != "cozystack-values" { // the platform's own, which has no pool fields
			sources = append(sources, source.Node)
			source.Report(report.Warning, rules.NotEvaluated, "values that come from another object are not read", "put the pool's values under spec.values")
		}
	}
	if sources != nil {
		p.Settings["valuesFrom"] = a.digest(spec.Get("valuesFrom"), sources...)
	}
}

// digest stands for some values together with the objects that they name.
func (a *application) digest(at poolspec.Value, values ...*manifest.Node) poolspec.Setting {
	return poolspec.Setting{Location: at.Location(), Value: a.in.Objects.Digest(a.document, values...), Effect: report.Unknown}
}
