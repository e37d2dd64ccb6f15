package karpenter

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/internal/instancetype"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
)

// This file says which nodes fail a changed requirement. Requirements are not hashed:
// Karpenter checks each NodeClaim's labels against them.

// drift is the nodes that an edit replaces.
type drift struct {
	all bool
	// nodes are those of the pool's claims that drift.
	nodes sets.Set[string]
}

// labelRange is what one label can be on the nodes of a pool.
type labelRange struct {
	nodepool.Values
	absent bool
}

// diffRequirements adds the changes to the requirements. It must run last, since any other change
// that replaces nodes drifts all of them.
func (p *pool) diffRequirements(before *pool, diff *nodepool.Diff) drift {
	drifted := drift{all: replaces(diff.Changes), nodes: sets.New[string]()}
	hashed := drifted.all
	for _, key := range sets.List(sets.KeySet(before.requirements).Union(sets.KeySet(p.requirements))) {
		from, had := before.requirements[key]
		to, has := p.requirements[key]
		if had == has && from.Equal(to.Values) && from.minValues == to.minValues {
			continue
		}
		change := report.Change{Location: cmp.Or(to.at, p.Locations.Machine), Effect: report.InPlace, From: from.text(), To: to.text()}
		change.Field = p.Locations.Machine.Field + "[" + key + "]"
		if has && (!had || !from.Equal(to.Values)) {
			message := ""
			if change.Effect, message = before.requirementEffect(key, to.Values, &drifted); message != "" && !hashed {
				diff.Findings = append(diff.Findings, p.Finding(report.Note, rules.NodesDrift, to.at, message, ""))
			}
		}
		diff.Changes = append(diff.Changes, change)
	}
	return drifted
}

func (r requirement) text() *string {
	if r.written == nil {
		return nil
	}
	return new(strings.Join(r.written, " and "))
}

// requirementEffect says what a new requirement on a label does to the pool's nodes, and adds those that fail it to drifted.
func (p *pool) requirementEffect(key string, required nodepool.Values, drifted *drift) (effect report.Action, message string) {
	launched := p.rangeOf(key)
	failing, passes := compare(launched, required)
	which := describeNodes(key, failing)

	var names []string
	seen := labelRange{Values: nodepool.Only()}
	for _, c := range p.claims {
		value, has := p.labelOf(c, key, launched)
		if has && !required.Has(value) {
			names, seen.Values = append(names, c.name), nodepool.Only(append(seen.Listed, value)...)
		} else if !has && !allowsAbsent(required) {
			names, seen.absent = append(names, c.name), true
		}
	}
	drifted.nodes.Insert(names...)
	allListed := len(p.claims) > 0 && len(p.claims) >= p.Size
	switch {
	case len(names) > 0:
		message = fmt.Sprintf("%d of the pool's %s will drift, those %s: %s",
			len(names), report.Plural(len(p.claims), "node"), describeNodes(key, []labelRange{seen}), report.List(names))
		if !allListed {
			message += fmt.Sprintf("; %d more are not in the input", p.Size-len(p.claims))
		}
		return report.Replace, message
	case len(failing) == 0:
		return report.InPlace, ""
	case allListed:
		return report.InPlace, "a node " + which + " would drift, and the input has none among the pool's " + report.Plural(p.Size, "node")
	case !passes:
		drifted.all = true
		return report.Replace, "every node drifts: each is one " + which
	}
	return report.Replace, "the nodes " + which + " drift; add the NodeClaims or Nodes to the input to see which those are"
}

// labelOf returns a label of a NodeClaim. If only the Node is known, a label that the pool does not set counts as
// absent: something else has added it.
func (p *pool) labelOf(c claim, key string, launched labelRange) (value string, has bool) {
	if c.fromNode && launched.isEmpty() && !p.class.isWellKnown(key) {
		return "", false
	}
	for _, alias := range nodepool.WithAliases(key) {
		if value, has = c.labels[alias]; has {
			return value, true
		}
	}
	// Every NodeClaim has these, so the input was cut down, and the pool's own value stands in.
	if !launched.absent && launched.Finite && len(launched.Listed) == 1 {
		return launched.Listed[0], true
	}
	return "", false
}

func (r labelRange) isEmpty() bool {
	if !r.Bounded {
		return r.Finite && len(r.Listed) == 0
	}
	least := max(r.Min, 0) // no label value is negative
	return r.Max < least || r.Max-least < len(r.Listed) && !slices.ContainsFunc(r.integers(), r.Has)
}

// integers lists a range that is known to be short.
func (r labelRange) integers() (values []string) {
	for i := range r.Max - max(r.Min, 0) + 1 {
		values = append(values, strconv.Itoa(max(r.Min, 0)+i))
	}
	return values
}

// rangeOf returns what a label can be on a NodeClaim of the pool.
func (p *pool) rangeOf(key string) labelRange {
	for own, value := range p.labels {
		if p.class.stableKey(own) == key {
			return labelRange{Values: nodepool.Only(value)}
		}
	}
	r, required := p.requirements[key]
	switch {
	case key == p.class.labelKey():
		return labelRange{Values: nodepool.Only(p.class.name)}
	case !p.class.isWellKnown(key) && !required:
		return labelRange{nodepool.Only(), true}
	case !p.class.isWellKnown(key):
		return labelRange{r.Values, allowsAbsent(r.Values)}
	}
	possible := map[string]nodepool.Values{
		corev1.LabelArchStable: architectures, corev1.LabelOSStable: operatingSystems, labelCapacityType: capacityTypes,
	}[key]
	if p.class.isEC2() {
		possible = possible.Intersect(p.awsValues(key))
	}
	absent := !p.class.isOnEveryNode(key) && (!required || allowsAbsent(r.Values))
	return labelRange{r.Intersect(possible).Intersect(p.class.implied()[key]), absent}
}

// awsValues returns what a label can be, going by the instance types or families that the pool names.
func (p *pool) awsValues(key string) nodepool.Values {
	if slices.Contains([]string{awsGeneration, awsCPU, awsMemory, awsGPUCount}, key) {
		return nodepool.Between(1, math.MaxInt).Intersect(p.awsValuesByName(key))
	}
	return p.awsValuesByName(key)
}

func (p *pool) awsValuesByName(key string) nodepool.Values {
	constraints := p.constraints()
	names := constraints[corev1.LabelInstanceTypeStable]
	if families := constraints[awsFamily]; !names.Finite && families.Finite && key != awsSize {
		names = nodepool.Only()
		for _, family := range families.Listed {
			names.Listed = append(names.Listed, family+".any")
		}
	}
	values := map[string]bool{}
	for _, name := range names.Listed {
		machine, known := instancetype.AWS(name)
		if !known {
			machine = instancetype.Type{Name: name}
		}
		value, labelled := awsLabels(machine)[key]
		if !labelled {
			return nodepool.Values{}
		}
		values[value] = true
	}
	if !names.Finite {
		return nodepool.Values{}
	}
	return nodepool.Only(slices.Collect(maps.Keys(values))...)
}

// compare returns the parts of a label's range that fail a requirement, and whether any part passes.
func compare(launched labelRange, required nodepool.Values) (failing []labelRange, passes bool) {
	outside := []nodepool.Values{nodepool.Only(required.Listed...)}
	if required.Finite {
		outside[0] = nodepool.Except(required.Listed...)
	}
	switch {
	case !required.Bounded:
	case launched.Finite:
		outside[0] = nodepool.Only(slices.DeleteFunc(slices.Clone(launched.Listed), required.Has)...)
	default:
		if required.Min > 0 {
			outside = append(outside, nodepool.Between(0, required.Min-1))
		}
		if required.Max < math.MaxInt {
			outside = append(outside, nodepool.Between(required.Max+1, math.MaxInt))
		}
	}
	for _, values := range outside {
		if part := (labelRange{Values: launched.Intersect(values)}); !part.isEmpty() {
			failing = append(failing, part)
		}
	}
	if required.Bounded && !launched.Bounded && !launched.Finite {
		failing = append(failing, labelRange{Values: nodepool.Only(noNumber)})
	}
	if launched.absent && !allowsAbsent(required) {
		failing = append(failing, labelRange{nodepool.Only(), true})
	}
	return failing, !labelRange{Values: launched.Intersect(required)}.isEmpty() || launched.absent && allowsAbsent(required)
}

// noNumber stands for the values that are not integers, which fail Gt and Lt.
const noNumber = "no number"

// describeNodes words the nodes that have a label in some ranges, to follow "the nodes".
func describeNodes(key string, ranges []labelRange) string {
	var values, phrases []string
	for _, r := range ranges {
		if !r.isEmpty() {
			values = append(values, describeValues(r.Values))
		}
	}
	if len(values) > 0 {
		phrases = append(phrases, "whose "+key+" is "+strings.Join(values, " or "))
	}
	if slices.ContainsFunc(ranges, func(r labelRange) bool { return r.absent }) {
		phrases = append(phrases, "without "+key)
	}
	return strings.Join(phrases, ", or ")
}
