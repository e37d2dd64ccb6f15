package clusterapi

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
)

// checkEmptied warns of the fields that an edit leaves null, or as a map with no keys. Server-side apply
// makes null of both, which the schema then refuses. Any other way of applying drops them.
func checkEmptied(before, after *manifest.Document) (findings report.Findings) {
	if before.IsStored() { // a stored object does not show what was applied
		return nil
	}
	if versionOf(before) == "v1beta1" || versionOf(after) == "v1beta1" { // conversion drops them too
		return nil
	}
	visitEmptied(before.Root.Get("spec"), after.Root.Get("spec"), field.NewPath("spec"), func(path *field.Path) {
		findings = append(findings, after.Location(path.String()).Finding(report.Warning, rules.EditRefused,
			"under server-side apply, Cluster API refuses this "+after.Kind+": the edit leaves this field empty", "remove the field"))
	})
	return findings
}

func visitEmptied(before, after *manifest.Node, path *field.Path, visit func(*field.Path)) {
	for key, value := range after.Entries() {
		name := key.Value()
		switch old := before.Get(name); {
		case name == "value", name == "openAPIV3Schema": // these hold any JSON
		case name == "selector", path.String() == "spec.template.metadata" && name == "labels": // the webhook fills these
		case value.Type() == manifest.Null && (old == nil || old.Type() != manifest.Null),
			value.Type() == manifest.Map && value.Len() == 0 && old.Len() > 0:
			visit(path.Child(name))
		default:
			visitEmptied(old, value, path.Child(name), visit)
		}
	}
	for i, item := range after.Items() {
		identity := func(n *manifest.Node) [2]string { return [2]string{n.Get("name").Value(), n.Get("class").Value()} }
		isSame := func(old *manifest.Node) bool { return identity(old) == identity(item) }
		old := before.Items()
		// An item that is new follows the style of the others, with which the user's tool copes.
		if i < len(old) && isSame(old[i]) {
			visitEmptied(old[i], item, path.Index(i), visit)
		} else if j := slices.IndexFunc(old, isSame); j >= 0 {
			visitEmptied(old[j], item, path.Index(i), visit)
		}
	}
}
