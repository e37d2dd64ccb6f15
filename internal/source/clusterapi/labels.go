package clusterapi

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source/poolspec"
	"github.com/nodekit/nodekit/labels"
)

// readLabelsAndTaints joins the bootstrap config and the machine template, the two routes to a Node.
func (d *deployment) readLabelsAndTaints() {
	d.Spec.Labels, d.Node.Labels = map[string]string{}, map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(d.kubelet.labels)) {
		d.addRegisteredLabel(key)
	}
	pool, _ := d.poolProvider()
	selector := d.root.Get("spec", "selector", "matchLabels").Node
	for _, entry := range d.root.Get("spec", "template", "metadata", "labels").Entries("a map of strings") {
		key, value := entry.Key.Text(), entry.Value.Text()
		_, registered := d.kubelet.labels[key]
		domain, _, _ := strings.Cut(key, "/")
		switch {
		case d.isSynced(key) && d.Kind == kindMachinePool && !pool.makesMachines:
			entry.Key.Report(report.Warning, rules.LabelWrongRoute,
				rules.Quote(key)+" reaches a MachinePool's Nodes only if its provider makes a Machine for each, so it is left out", "")
		case d.isSynced(key):
			d.addLabel(key, label{value, entry.Value})
		case registered, selector.Get(key) != nil, rules.Under(domain, []string{group, "app.kubernetes.io", "helm.sh"}):
			// It reaches the Node by the other route, or is meant for the Machine.
		default:
			entry.Key.Report(report.Warning, rules.LabelWrongRoute, rules.Quote(key)+" stays on the Machine: Cluster API does not copy it to the Node",
				"if it is meant for the Node, move it to the bootstrap template or use a node-restriction.kubernetes.io/ key")
		}
	}
	d.checkMisplacedLabels()

	for _, t := range d.kubelet.taints {
		d.addTaint(t)
	}
	for _, item := range d.root.Get("spec", "template", "spec", "taints").Taints() {
		if t := (taint{item.Taint("propagation"), item}); !slices.Contains(d.Spec.Taints, t.Taint) {
			d.addTaint(t)
		}
	}
	d.SetTaints(&d.in.Options)
}

func (d *deployment) isSynced(key string) bool {
	return d.in.Policy.Labels.Route(key) == labels.RouteMachine
}

// checkMisplacedLabels reports Node labels in the metadata fields from which Cluster API does not propagate them.
func (d *deployment) checkMisplacedLabels() {
	for _, labelsAt := range []poolspec.Value{d.root.Get("metadata", "labels"), d.root.Get("spec", "template", "spec", "metadata", "labels")} {
		for _, entry := range labelsAt.Entries("a map of strings") {
			// A pattern for further synced keys may well match the object's own labels.
			if _, arrives := d.Node.Labels[entry.Name()]; !arrives && (labels.Policy{}).Route(entry.Name()) == labels.RouteMachine {
				entry.Key.Report(report.Warning, rules.LabelWrongRoute, rules.Quote(entry.Name())+" does not reach the Machines or Nodes from here", "move it to spec.template.metadata.labels")
			}
		}
	}
}

func (d *deployment) addRegisteredLabel(key string) {
	l := d.kubelet.labels[key]
	switch {
	case !rules.KubeletAccepts(key) && d.isSynced(key):
		l.at.Fail(rules.LabelWrongRoute, "a node may not set "+rules.Quote(key)+" on itself: the kubelet does not start, or Talos applies none of its labels",
			"move it to the MachineDeployment's spec.template.metadata.labels")
	case d.kubelet.isFilledAtBoot(key+l.value) && rules.KubeletAccepts(key):
		d.Node.UnknownLabels = append(d.Node.UnknownLabels, key)
		l.at.Report(report.Note, rules.NotEvaluated, "the label "+rules.Quote(key)+" is filled in at boot, so it is left out", "")
	case key == "gpu" && l.value == "on" && d.Spec.GPUCount > 0:
		d.Spec.PlatformLabels, d.Node.Labels[key] = map[string]string{key: l.value}, l.value
	default:
		d.addLabel(key, l)
	}
}

func (d *deployment) addLabel(key string, l label) {
	d.Node.Labels[key] = l.value
	if role, isRole := strings.CutPrefix(key, rules.RolePrefix); isRole {
		d.Elsewhere[fmt.Sprintf("roles[%d]", len(d.Spec.Roles))] = l.at.Location()
		d.Spec.Roles = append(d.Spec.Roles, role)
		return
	}
	d.Elsewhere["labels["+key+"]"] = l.at.Location()
	d.Spec.Labels[key] = l.value
}

func (d *deployment) addTaint(t taint) {
	d.Elsewhere[fmt.Sprintf("taints[%d]", len(d.Spec.Taints))] = t.at.Location()
	d.Spec.Taints = append(d.Spec.Taints, t.Taint)
}
