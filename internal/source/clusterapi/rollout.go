package clusterapi

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/source/poolspec"
)

const kindDrainRule = "MachineDrainRule"

// readRollout reads the pace and the drain, in either version. Validation reports the values that are not valid.
func (d *deployment) readRollout(drainRules []drainRule) {
	spec := d.root.Get("spec")
	pace, machine := spec.Get("rollout", "strategy", "rollingUpdate"), spec.Node.Get("template", "spec")
	timeout, _ := time.ParseDuration(machine.Get("deletion", "nodeDrainTimeoutSeconds").Value() + "s")
	if versionOf(d.Document) == "v1beta1" {
		pace = spec.Get("strategy", "rollingUpdate")
		timeout, _ = time.ParseDuration(machine.Get("nodeDrainTimeout").Value())
	}
	d.Rollout = &nodepool.Rollout{
		MaxSurge:       intstr.Parse(cmp.Or(pace.Node.Get("maxSurge").Value(), "1")),
		MaxUnavailable: intstr.Parse(cmp.Or(pace.Node.Get("maxUnavailable").Value(), "0")),
		Location:       pace.Get("maxSurge").Location(),
		SurgeFix:       "give the pool a surge: set " + pace.Path.String() + " to {maxSurge: 1, maxUnavailable: 0}",
		SkipDrain:      spec.Node.Get("template", "metadata", "annotations", "machine."+group+"/exclude-node-draining") != nil,
		DrainTimeout:   max(timeout.Truncate(time.Second), 0),
		DrainRules:     poolspec.DrainLabelRules(),
	}
	if len(drainRules) == 0 {
		return
	}
	machineLabels := labelsOf(spec.Node.Get("template"))
	machineLabels[group+"/cluster-name"], machineLabels[group+"/deployment-name"] = d.ID.Cluster, d.Name
	clusterLabels := labels.Set{}
	for _, cluster := range d.in.Objects.Get("Cluster", d.ID.Namespace, d.ID.Cluster) {
		clusterLabels = labelsOf(cluster.Root)
	}
	for _, rule := range drainRules {
		sameNamespace := rule.namespace == d.ID.Namespace || rule.namespace == "" || d.ID.Namespace == ""
		if sameNamespace && rule.selects(machineLabels, clusterLabels) {
			d.Rollout.DrainRules = append(d.Rollout.DrainRules, rule.DrainRule)
		}
	}
}

// skipDrainsOfDeletedClusters follows the Machine controller, which drains no node of a Cluster that is being deleted.
func (r *reader) skipDrainsOfDeletedClusters() {
	if r.before == nil {
		return
	}
	// A Cluster that still has a pool has only left the input.
	kept := sets.New[clusterKey]()
	for _, d := range r.pools {
		kept.Insert(clusterKey{d.ID.Namespace, d.ID.Cluster})
	}
	for _, d := range r.before.pools {
		if d.cluster != nil && d.Rollout != nil && r.clusterOf(d.ID) == nil && !kept.Has(clusterKey{d.ID.Namespace, d.ID.Cluster}) {
			d.Rollout.SkipDrain = true
		}
	}
}

func labelsOf(object *manifest.Node) labels.Set {
	set := labels.Set{}
	for key, value := range object.Get("metadata", "labels").Entries() {
		set[key.Value()] = value.Value()
	}
	return set
}

// drainRule is a MachineDrainRule.
type drainRule struct {
	nodepool.DrainRule
	namespace string
	machines  []machineSelector
}

type machineSelector struct{ machine, cluster labels.Selector }

func (r *drainRule) selects(machine, cluster labels.Set) bool {
	return len(r.machines) == 0 || slices.ContainsFunc(r.machines, func(s machineSelector) bool {
		return s.machine.Matches(machine) && s.cluster.Matches(cluster)
	})
}

// readDrainRules returns the MachineDrainRules by name, which is the order in which they are tried.
func readDrainRules(in *nodepool.Input) (all []drainRule, err error) {
	for _, d := range in.Documents {
		if d.Kind != kindDrainRule || d.Group() != group {
			continue
		}
		in.Used.Insert(d)
		rule, err := readDrainRule(d)
		if err != nil {
			return nil, err
		}
		all = append(all, rule)
	}
	slices.SortStableFunc(all, func(a, b drainRule) int { return cmp.Compare(a.Name, b.Name) })
	return all, nil
}

func readDrainRule(d *manifest.Document) (drainRule, error) {
	type selectors struct {
		Selector          *metav1.LabelSelector `json:"selector"`
		ClusterSelector   *metav1.LabelSelector `json:"clusterSelector"`
		NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector"`
	}
	var spec struct {
		Drain struct {
			Behavior string `json:"behavior"`
			Order    int32  `json:"order"`
		} `json:"drain"`
		Machines []selectors `json:"machines"`
		Pods     []selectors `json:"pods"`
	}
	err := manifest.Decode(d, &spec, "spec")
	parse := func(field string, selector *metav1.LabelSelector) labels.Selector {
		parsed, invalid := metav1.LabelSelectorAsSelector(cmp.Or(selector, &metav1.LabelSelector{}))
		if invalid != nil && err == nil {
			err = manifest.ErrorAt(d.Location(field), invalid.Error(), "correct the selector")
		}
		return parsed
	}
	behavior, known := map[string]nodepool.DrainBehavior{
		"Drain": nodepool.Evict, "Skip": nodepool.Skip, "WaitCompleted": nodepool.Wait,
	}[spec.Drain.Behavior]
	if !known && err == nil {
		err = manifest.ErrorAt(d.Location("spec.drain.behavior"), "this is not a behavior of a drain", "write Drain, Skip or WaitCompleted")
	}
	rule := drainRule{namespace: d.Namespace, DrainRule: nodepool.DrainRule{
		Name: kindDrainRule + " " + d.Name, Fix: "take the pod out of the rule, or set its behavior to Drain",
		Behavior: behavior, Order: int(spec.Drain.Order),
	}}
	for _, s := range spec.Machines {
		rule.machines = append(rule.machines, machineSelector{parse("spec.machines", s.Selector), parse("spec.machines", s.ClusterSelector)})
	}
	for _, s := range spec.Pods {
		rule.Pods = append(rule.Pods, nodepool.PodSelector{Labels: parse("spec.pods", s.Selector), NamespaceLabels: parse("spec.pods", s.NamespaceSelector)})
	}
	if len(rule.Pods) == 0 {
		rule.Pods = []nodepool.PodSelector{{}}
	}
	return rule, err
}
