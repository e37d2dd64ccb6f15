package clusterapi

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/internal/pool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/labels"
	"github.com/nodekit/nodekit/taints"
)

// registration is the labels and taints in a bootstrap template.
type registration struct {
	labels map[string]label
	taints []taint
	// assumed is set when they come from the autoscaler's annotations instead.
	assumed bool
	// jinja is set where cloud-init fills in templates at boot.
	jinja bool
}

type label struct {
	value string
	at    pool.Value
}

type taint struct {
	corev1.Taint
	at pool.Value
}

func (reg *registration) addTaints(v pool.Value) {
	for _, item := range v.Taints() {
		reg.taints = append(reg.taints, taint{item.Taint(), item})
	}
}

// applyArgument gives a kubelet flag its effect, as the kubelet parses it.
func (reg *registration) applyArgument(name string, v pool.Value) {
	items := func() []string { return strings.FieldsFunc(v.Scalar(), func(r rune) bool { return r == ',' }) }
	switch name {
	case "node-labels":
		for _, item := range items() {
			key, value, _ := strings.Cut(item, "=")
			reg.labels[strings.TrimSpace(key)] = label{strings.TrimSpace(value), v}
		}
	case "register-with-taints":
		if len(reg.taints) > 0 {
			v.Fail(rules.TaintsOverridden, "this argument replaces the config's list of taints, which is then ignored", "move its taints to that list, and remove the argument")
		}
		reg.taints = nil
		for _, item := range items() {
			reg.taints = append(reg.taints, taint{splitTaint(item), v})
		}
	}
}

// splitTaint checks nothing, so that the policy can report every fault.
func splitTaint(text string) corev1.Taint {
	pair, effect, _ := strings.Cut(text, ":")
	key, value, _ := strings.Cut(pair, "=")
	return corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)}
}

func readKubeadm(spec pool.Value, argumentsAreAMap bool) *registration {
	reg := &registration{labels: map[string]label{}, jinja: true}
	node := spec.Get("joinConfiguration", "nodeRegistration")
	known := []string{"name", "criSocket", "taints", "kubeletExtraArgs", "ignorePreflightErrors", "imagePullPolicy", "imagePullSerial"}
	for _, entry := range node.Fields("a map of fields") {
		if !slices.Contains(known, entry.Name()) && !entry.Misspelt(known) {
			entry.Key.Report(report.Note, rules.UnknownField, fmt.Sprintf("nodeRegistration has no field %.80q that nodekit knows, and Cluster API drops one that it lacks", entry.Name()),
				"put labels in the node-labels argument, and taints in taints")
		}
	}
	if first := spec.Get("initConfiguration", "nodeRegistration"); first.Node.Get("taints").Len() > 0 || strings.Contains(first.Node.Get("kubeletExtraArgs").Canonical(), "node-labels") {
		first.Report(report.Warning, rules.LabelWrongRoute, "a worker ignores initConfiguration, so these labels and taints do not reach it", "move them to joinConfiguration.nodeRegistration")
	}
	reg.addTaints(node.Get("taints"))
	if arguments := node.Get("kubeletExtraArgs"); argumentsAreAMap {
		for _, entry := range arguments.Entries("a map at v1beta1: {node-labels: team=ml}") {
			reg.applyArgument(entry.Name(), entry.Value)
		}
	} else {
		for _, item := range arguments.Items("a list at v1beta2: [{name: node-labels, value: team=ml}]") {
			reg.applyArgument(item.Get("name").Scalar(), item.Get("value"))
		}
	}
	return reg
}

// combine joins the two routes into the pool's spec and its nodes' labels and taints.
func (r *reader) combine(reg *registration) {
	r.Spec.Labels, r.Nodes.Labels = map[string]string{}, map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(reg.labels)) {
		r.addRegisteredLabel(key, reg)
	}
	selector := r.deployment.Get("spec", "selector", "matchLabels").Node
	for _, entry := range r.deployment.Get("spec", "template", "metadata", "labels").Entries("a map of strings") {
		key, value := entry.Key.Text(), entry.Value.Text()
		_, registered := reg.labels[key]
		domain, _, _ := strings.Cut(key, "/")
		switch {
		case r.policy.Route(key) == labels.RouteMachine:
			r.addLabel(key, label{value, entry.Value})
		case registered, selector.Get(key) != nil, rules.Under(domain, []string{"cluster.x-k8s.io", "app.kubernetes.io", "helm.sh"}):
			// It reaches the Node by the other route, or is meant for the Machine.
		default:
			entry.Key.Report(report.Warning, rules.LabelWrongRoute, rules.Quote(key)+" stays on the Machine: Cluster API does not copy it to the Node",
				"if it is meant for the Node, move it to the bootstrap template or use a node-restriction.kubernetes.io/ key")
		}
	}

	byKey := map[string][]string{}
	for _, t := range reg.taints {
		r.addTaint(t)
		if !reg.assumed {
			byKey[t.Key] = append(byKey[t.Key], taints.Format(t.Taint))
			slices.Sort(byKey[t.Key])
			r.setRegistered("taints", t.Key, strings.Join(byKey[t.Key], ","), t.at)
		}
	}
	for _, item := range r.deployment.Get("spec", "template", "spec", "taints").Taints() {
		if t := (taint{item.Taint("propagation"), item}); !slices.Contains(r.Spec.Taints, t.Taint) {
			r.addTaint(t)
		}
	}
	r.Nodes.Taints = r.Spec.Taints
}

// checkStrayLabels finds labels for the Node in the places that lead nowhere.
func (r *reader) checkStrayLabels() {
	for _, labelsAt := range []pool.Value{r.deployment.Get("metadata", "labels"), r.deployment.Get("spec", "template", "spec", "metadata", "labels")} {
		for _, entry := range labelsAt.Entries("a map of strings") {
			// A pattern for further synced keys may well match the object's own labels.
			if _, arrives := r.Nodes.Labels[entry.Name()]; !arrives && (labels.Policy{}).Route(entry.Name()) == labels.RouteMachine {
				entry.Key.Report(report.Warning, rules.LabelWrongRoute, rules.Quote(entry.Name())+" does not reach the Machines or Nodes from here", "move it to spec.template.metadata.labels")
			}
		}
	}
}

func (r *reader) addRegisteredLabel(key string, reg *registration) {
	l := reg.labels[key]
	if !reg.assumed {
		r.setRegistered("labels", key, l.value, l.at)
	}
	switch {
	case !rules.KubeletAccepts(key) && r.policy.Route(key) == labels.RouteMachine:
		l.at.Fail(rules.LabelWrongRoute, "a node may not set "+rules.Quote(key)+" on itself: the kubelet does not start, or Talos applies none of its labels",
			"move it to the MachineDeployment's spec.template.metadata.labels")
	case reg.jinja && strings.Contains(key+l.value, "{{") && rules.KubeletAccepts(key):
		r.filledAtBoot = append(r.filledAtBoot, key)
		l.at.Report(report.Note, rules.NotEvaluated, "the label "+rules.Quote(key)+" is filled in at boot, so it is left out", "")
	case key == "gpu" && l.value == "on" && r.Spec.GPUCount > 0:
		r.Spec.PlatformLabels, r.Nodes.Labels[key] = map[string]string{key: l.value}, l.value
	default:
		r.addLabel(key, l)
	}
}

func (r *reader) setRegistered(list, key, value string, at pool.Value) {
	place := at.Place()
	place.Field = list + "[" + key + "]"
	r.Settings[place.Field] = pool.Setting{Place: place, Value: value, Effect: pool.Replace, Template: BootstrapRef}
}

func (r *reader) addLabel(key string, l label) {
	r.Nodes.Labels[key] = l.value
	if role, isRole := strings.CutPrefix(key, rules.RolePrefix); isRole {
		r.Places[fmt.Sprintf("roles[%d]", len(r.Spec.Roles))] = l.at.Place()
		r.Spec.Roles = append(r.Spec.Roles, role)
		return
	}
	r.Places["labels["+key+"]"] = l.at.Place()
	r.Spec.Labels[key] = l.value
}

func (r *reader) addTaint(t taint) {
	r.Places[fmt.Sprintf("taints[%d]", len(r.Spec.Taints))] = t.at.Place()
	r.Spec.Taints = append(r.Spec.Taints, t.Taint)
}
