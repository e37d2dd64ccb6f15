package karpenter

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
)

// describeNodes works out the nodes that the pool can launch.
func (p *pool) describeNodes(c *catalog) {
	p.checkLabelsPass()
	constraints := p.constraints()
	for key, values := range p.class.implied() {
		constraints[key] = constraints[key].Intersect(values)
	}
	p.checkLaunchable(constraints)
	p.chooseTypes(c, constraints)
	if len(p.Node.Launch.InstanceTypes) == 0 {
		c = &catalog{}
		p.leaveUnsized(constraints)
	}
	p.describeLabels(c, constraints)
	if p.Disabled != "" {
		p.Min, p.Max = 0, 0
	}
}

// checkLabelsPass warns of a pool whose own label fails its requirement.
func (p *pool) checkLabelsPass() {
	for _, key := range slices.Sorted(maps.Keys(p.labels)) {
		if r, required := p.requirements[p.class.stableKey(key)]; required && !r.Has(p.labels[key]) {
			p.Report(report.Warning, rules.InvalidValue, r.at,
				"the template's label "+key+"="+p.labels[key]+" fails this requirement, so each node that is launched drifts at once",
				"make the two agree, or remove one")
		}
	}
}

func (p *pool) checkLaunchable(constraints map[string]nodepool.Values) {
	for _, key := range slices.Sorted(maps.Keys(constraints)) {
		if values := constraints[key]; p.class.isOnEveryNode(key) && values.IsEmpty() {
			p.launchesNothing(cmp.Or(p.requirements[key].at, p.Locations.Machine), "allows no value of "+key,
				"make the requirements, the labels and the node class agree")
			return
		}
	}
}

func (p *pool) launchesNothing(at report.Location, why, fix string) {
	if p.Disabled == "" && p.Valid() {
		p.Report(report.Warning, rules.PoolSize, at, "the pool "+why+", so it can launch no node", fix)
	}
	p.disable(why)
}

// chooseTypes filters the catalogue by the constraints and the limits.
func (p *pool) chooseTypes(c *catalog, constraints map[string]nodepool.Values) {
	launch := p.Node.Launch
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(constraints)), func(key string) bool { return !p.class.isWellKnown(key) && !c.keys.Has(key) })
	unchecked, tooLarge := sets.New[string](), false
	for i := range c.types {
		t := &c.types[i]
		passes, open := p.passes(c, t, keys, constraints)
		switch {
		case !passes:
		case exceeds(t.Capacity, launch.Limits):
			tooLarge = true
		default:
			launch.InstanceTypes = append(launch.InstanceTypes, *t)
			unchecked.Insert(open...)
		}
	}
	switch {
	case len(launch.InstanceTypes) > 0:
		named := constraints[corev1.LabelInstanceTypeStable]
		launch.Partial = c.fromNodes && (!named.Finite || len(named.Listed) > len(launch.InstanceTypes))
		p.setLargest()
	case c.fromNodes:
	case tooLarge:
		p.launchesNothing(p.Locations.Max, "has limits below each of its instance types", "raise the limits")
	default:
		p.launchesNothing(p.Locations.Machine, "allows none of the instance types in --instance-types", "widen the requirements, or list the types that meet them")
	}
	p.uncheckedKeys = sets.List(unchecked)
	for _, key := range p.uncheckedKeys {
		p.Findings = append(p.Findings, p.uncheckedFinding(key))
	}
	p.describePrices(constraints)
}

func (p *pool) uncheckedFinding(key string) report.Finding {
	return p.Finding(report.Warning, rules.NotEvaluated, cmp.Or(p.requirements[key].at, p.Locations.Machine),
		"the instance types do not have the label "+key+", so they are taken to meet what the pool requires of it",
		"give them the label in --instance-types")
}

// describePrices lists the labels that bear on the pool's prices, and that the catalogue leaves out.
func (p *pool) describePrices(constraints map[string]nodepool.Values) {
	launch := p.Node.Launch
	launch.PricesIgnore = slices.Clone(p.uncheckedKeys)
	isSpot := func(t nodepool.InstanceType) bool { return t.Labels[labelCapacityType] == spot }
	if allowed := constraints[labelCapacityType]; allowed.Finite && allowed.Has(spot) && !slices.ContainsFunc(launch.InstanceTypes, isSpot) {
		launch.PricesIgnore = append(launch.PricesIgnore, labelCapacityType+"="+spot)
	}
}

// passes also returns the keys of the requirements on the hardware that could not be checked.
func (p *pool) passes(c *catalog, t *nodepool.InstanceType, keys []string, constraints map[string]nodepool.Values) (ok bool, unchecked []string) {
	for _, key := range keys {
		_, has := t.Labels[key]
		switch {
		case has, p.class.isWellKnown(key) && c.lacks(&p.class, t, key):
			if !allows(constraints[key], t.Labels, key) {
				return false, nil
			}
		case p.class.isWellKnown(key) && !offeringKeys.Has(key) && (key != corev1.LabelArchStable || !constraints[key].Has(nodepool.DefaultArch)):
			unchecked = append(unchecked, key)
		}
	}
	return true, unchecked
}

func exceeds(capacity, limits corev1.ResourceList) bool {
	for name, limit := range limits {
		if limit.Cmp(capacity[name]) < 0 {
			return true
		}
	}
	return false
}

// setLargest gives the template the most of each resource, and the capacity if there is only one.
func (p *pool) setLargest() {
	n := &p.Node
	types := n.Launch.InstanceTypes
	n.Allocatable, n.Capacity = corev1.ResourceList{}, types[0].Capacity
	for _, t := range types {
		for name, amount := range t.Allocatable {
			if most, known := n.Allocatable[name]; !known || amount.Cmp(most) > 0 {
				n.Allocatable[name] = amount
			}
		}
		if t.Name != types[0].Name {
			n.Capacity = nil
		}
		if _, known := t.Allocatable[corev1.ResourceEphemeralStorage]; !known {
			n.UnknownDiskFix = "give ephemeral-storage in --instance-types"
			if p.class.isEC2() && p.class.document == nil {
				n.UnknownDiskFix = "add the pool's " + kindEC2 + " to the input"
			}
		}
	}
	if n.Capacity != nil {
		if listed, known := p.in.InstanceTypes.Lookup(types[0].Name, ""); known {
			n.Capacity = listed.Capacity
		}
	}
}

func (p *pool) leaveUnsized(constraints map[string]nodepool.Values) {
	p.Node.DevicesUnknown = !p.class.onAWS() || p.class.awsMayHaveDevices(constraints)
	if p.Disabled == "" {
		p.Node.Unsized = new(p.Finding(report.Error, rules.PoolSize, p.Locations.Machine,
			"the instance types that the pool can launch are not known", "pass --instance-types, or add Nodes of those types to the input"))
	} else {
		p.Node.Allocatable = corev1.ResourceList{}
	}
}

// describeLabels sorts the labels into those that are fixed, those that pods choose, and those that are not known.
func (p *pool) describeLabels(c *catalog, constraints map[string]nodepool.Values) {
	n := &p.Node
	n.Labels = map[string]string{labelNodePool: p.Name, group + "/registered": "true", group + "/initialized": "true"}
	if p.class.name != "" {
		n.Labels[p.class.labelKey()] = p.class.name
	}
	n.Launch.OpenLabels = map[string]nodepool.OpenLabel{}
	p.choosePlatform(c, constraints)
	offered := constraints[labelCapacityType].Intersect(nodepool.Only(onDemand, spot))
	if len(offered.Listed) > 0 {
		constraints[labelCapacityType] = offered
	}
	for key, values := range constraints {
		switch wellKnown := p.class.isWellKnown(key); {
		case values.Finite && len(values.Listed) == 1:
			n.Labels[key] = values.Listed[0]
		case values.IsEmpty(), wellKnown && c.describes(key):
		default:
			n.Launch.OpenLabels[key] = nodepool.OpenLabel{Values: values, OfCloud: wellKnown, Optional: allowsAbsent(values) && !p.class.isOnEveryNode(key)}
		}
	}
	for key, value := range p.labels { // even one that fails a requirement
		n.Labels[key] = value
	}
	for _, key := range p.class.wellKnownKeys() {
		if _, constrained := constraints[key]; !constrained && !c.describes(key) {
			n.UnknownLabels = append(n.UnknownLabels, nodepool.WithAliases(key)...)
		}
	}
	if prefix := p.class.group + "/"; !p.class.onAWS() && !slices.ContainsFunc(c.keys.UnsortedList(), p.class.isOfProvider) {
		n.UnknownLabels = append(n.UnknownLabels, prefix+"*")
	}
	if p.class.group == "karpenter.azure.com" { // AKS gives each node labels of its own
		n.UnknownLabels = append(n.UnknownLabels, "kubernetes.azure.com/*")
	}
}

// choosePlatform settles the OS and the architecture, each of which stays empty if it is an assumption.
func (p *pool) choosePlatform(c *catalog, constraints map[string]nodepool.Values) {
	systems, required := constraints[corev1.LabelOSStable]
	if systems = systems.Intersect(operatingSystems); required && len(systems.Listed) > 0 {
		p.Node.OS, constraints[corev1.LabelOSStable] = systems.Listed[0], systems
	}
	allowed := constraints[corev1.LabelArchStable]
	if !allowed.Finite {
		allowed = allowed.Intersect(architectures)
	}
	if len(allowed.Listed) == 0 {
		return
	}
	// A type has one architecture, so pods can choose only where there is no type.
	if len(allowed.Listed) == 1 || len(c.types) == 0 || c.keys.Has(corev1.LabelArchStable) {
		p.Node.Arch = allowed.Listed[0]
	}
	if len(allowed.Listed) == 1 || len(c.types) == 0 {
		constraints[corev1.LabelArchStable] = allowed
	} else {
		delete(constraints, corev1.LabelArchStable)
	}
}
