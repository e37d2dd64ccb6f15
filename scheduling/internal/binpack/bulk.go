package binpack

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/nodekit/nodekit/scheduling/internal/bitset"
	"github.com/nodekit/nodekit/scheduling/internal/filter"
	"github.com/nodekit/nodekit/scheduling/internal/podspec"
)

// This file turns pods into the packer's items and bins, and applies the packer's result to the run.

// maxPackedRules bounds the rules that the packer follows for one pod.
const maxPackedRules = 64

// isPackable reports whether the packer can handle the group's rules. It knows resources, host ports, anti-affinity
// by hostname, and one topology spread that selects only the group's own pods.
func (r *run) isPackable(g *group) bool {
	rules := len(g.Required) + len(g.Preferred) + len(g.RequiredOnHost) + len(g.PreferredOnHost) + len(g.Counters) + len(g.Pod.Ports)
	switch {
	case g.Pod.Shared != nil || g.Pod.NodeRules.MaxHostWeight() > 0:
		return false
	case rules == 0:
		return true
	case r.oneAtATime || rules > maxPackedRules || r.isAffinityTarget(g):
		return false
	case len(g.Required)+len(g.Preferred) > 0 && g.spread() == nil:
		return false
	}
	for _, c := range g.RequiredOnHost {
		// With namespace selector expressions, one pod may repel another but not the reverse, so
		// that the order matters.
		selector := c.Term.NamespaceSelector
		if !c.Repels() || c.Kind == podspec.AntiAffinity && selector != nil && len(selector.MatchExpressions) > 0 {
			return false
		}
	}
	return !slices.ContainsFunc(g.PreferredOnHost, func(c *filter.Check) bool {
		return !r.keepApart || !c.SelectsSelf || c.Counter.Classes > 1 || isAffinity(c)
	})
}

// A subgroup is pods of one group that are packed in bulk: all of them, or those for one domain of a spread.
type subgroup struct {
	*group
	left int
	// tier is the index of the group's tier that is being tried.
	tier int
	// label and domain are set for a subgroup of a spread. It tries only the best tier, and reserved has the node of
	// each of its pods until bindSpread binds them.
	label    *filter.NodeLabel
	domain   int32
	reserved []int32
	// types are those of catalog.growable that it would add.
	types bitset.Set
}

func (sg *subgroup) allows(t *filter.Template) bool {
	return sg.tiers[sg.tier].Templates.Has(t.Index) && (sg.label == nil || sg.label.Domains[t.Index] == sg.domain)
}

func (sg *subgroup) passesOnHost(at filter.Candidate) bool {
	return sg.RequiredOnHost.Pass(at) && sg.PreferredOnHost.Pass(at)
}

func (sg *subgroup) takes(n *filter.Node) bool {
	return sg.allows(n.Template) && n.Fits(sg.Pod) && sg.passesOnHost(n.Candidate())
}

// hasHostRules reports whether the pods may conflict with others on the same node, by a rule or a host port.
func (sg *subgroup) hasHostRules() bool {
	return len(sg.RequiredOnHost)+len(sg.PreferredOnHost) > 0 || sg.hasPorts
}

// A subproblem is subgroups that must be packed together, since they would add nodes of the same
// instance types or under the same pool limits.
type subproblem struct {
	subgroups []*subgroup
	// links has their instance types and, to stand for the limit of a pool, that pool's first type. It is empty for
	// the subgroups that cannot add a node.
	links   bitset.Set
	choices int
}

func (r *run) packInBulk(subgroups []*subgroup) {
	r.packedRules = r.packedRules || slices.ContainsFunc(subgroups, func(sg *subgroup) bool {
		return sg.hasHostRules() || sg.label != nil
	})
	for len(subgroups) > 0 && !r.cancelled() {
		for _, problem := range r.subproblems(subgroups) {
			placed := r.packSubproblem(problem)
			if !problem.links.IsEmpty() {
				continue
			}
			for _, sg := range problem.subgroups {
				switch {
				case placed && sg.hasHostRules(): // the packer is stricter than the filters, so ask again
				case sg.label != nil:
					sg.left = 0
				default:
					sg.tier++
				}
			}
		}
		subgroups = slices.DeleteFunc(subgroups, func(sg *subgroup) bool { return sg.left == 0 || sg.tier == len(sg.tiers) })
	}
}

// subproblems splits the subgroups into independent packing problems. Those with the fewest choices come first, so
// that the others can use the capacity that they leave.
func (r *run) subproblems(subgroups []*subgroup) (subproblems []*subproblem) {
	open, firstOfPool := bitset.New(len(r.growable)), make([]int, len(r.growable))
	for i, t := range r.growable {
		if r.canGrow(t) {
			open.Add(i)
		}
		if firstOfPool[i] = i; i > 0 && t.Pool == r.growable[i-1].Pool && t.Pool.IsLimited() {
			firstOfPool[i] = firstOfPool[i-1]
		}
	}
	existingOnly := &subproblem{}
	links := open.Clone()
	for _, sg := range subgroups {
		r.findTypes(sg, open)
		copy(links, sg.types)
		for i := range sg.types.All() {
			links.Add(firstOfPool[i])
		}
		to := existingOnly
		if !links.IsEmpty() {
			subproblems, to = mergeLinked(subproblems, links)
		}
		to.subgroups, to.choices = append(to.subgroups, sg), max(to.choices, sg.choices)
	}
	slices.SortStableFunc(subproblems, func(a, b *subproblem) int { return a.choices - b.choices })
	if len(existingOnly.subgroups) > 0 {
		subproblems = slices.Insert(subproblems, 0, existingOnly)
	}
	return subproblems
}

// findTypes sets the subgroup's types to those of the highest pool priority that take its pod.
func (r *run) findTypes(sg *subgroup, open bitset.Set) {
	sg.types = make(bitset.Set, len(open))
	var first *filter.Template
	for _, t := range sg.tiers[sg.tier].growable {
		if first != nil && t.Priority() < first.Priority() {
			break
		}
		if i := int(r.position[t.Index]); open.Has(i) && sg.allows(t) && t.Holds(sg.Pod.Requests) && sg.passesOnHost(r.Next(t)) {
			sg.types.Add(i)
			first = t
		}
	}
}

// mergeLinked merges the subproblems whose links intersect the set, and returns the new list and the merged one.
func mergeLinked(subproblems []*subproblem, links bitset.Set) ([]*subproblem, *subproblem) {
	var to *subproblem
	subproblems = slices.DeleteFunc(subproblems, func(problem *subproblem) bool {
		switch {
		case !problem.links.Intersects(links):
			return false
		case to == nil:
			to = problem
			return false
		}
		to.subgroups, to.choices = append(to.subgroups, problem.subgroups...), max(to.choices, problem.choices)
		to.links.Or(problem.links)
		return true
	})
	if to == nil {
		to = &subproblem{links: links.Clone()}
		return append(subproblems, to), to
	}
	to.links.Or(links)
	return subproblems, to
}

// The work that the packer may spend on a batch, counted in evaluations of an item, each a few nanoseconds. Counting
// work and not time keeps the answer the same on every machine.
const (
	baseBudget   = 500_000
	budgetPerPod = 400
)

// packSubproblem reports whether it placed a pod.
func (r *run) packSubproblem(problem *subproblem) (placed bool) {
	p := &packer{dimensions: r.dimensions, cancelled: r.cancelled, largestTypes: r.largestTypes}
	subgroupsOf := r.addItems(p, problem.subgroups)
	pods := 0
	for i := range p.items {
		pods += p.items[i].count
	}
	p.budget = pods*budgetPerPod + int(int64(baseBudget)*int64(pods)/int64(r.pods))
	templates := r.addTypes(p, problem, subgroupsOf)
	nodes := r.addNodes(p, problem, subgroupsOf)

	for _, pattern := range p.pack() {
		for range pattern.repeats {
			var n *filter.Node
			switch {
			case r.cancelled():
				return placed
			case pattern.bin.existing:
				n = nodes[pattern.bin.index]
			case r.canGrow(templates[pattern.bin.index]):
				n = r.grow(templates[pattern.bin.index])
			default:
				continue
			}
			for _, pick := range pattern.picks {
				placed = r.placeItem(&subgroupsOf[pick.item.index], n, pick.count) || placed
			}
		}
	}
	return placed
}

// placeItem puts pods of an item on a node, and drops the subgroups that have none left.
func (r *run) placeItem(subgroups *[]*subgroup, n *filter.Node, count int) (placed bool) {
	for count > 0 {
		sg := (*subgroups)[0]
		if sg.hasHostRules() && !sg.takes(n) { // two nodes can have one hostname
			break
		}
		taken := min(count, sg.left)
		if sg.label == nil {
			r.commit(sg.group, n, taken)
		} else {
			r.reserve(sg.group, n, taken)
			sg.countReserved(n, taken)
			for range taken {
				sg.reserved = append(sg.reserved, int32(n.Index))
			}
		}
		count, sg.left, placed = count-taken, sg.left-taken, true
		if sg.left == 0 {
			*subgroups = (*subgroups)[1:]
		}
	}
	return placed
}

// addItems makes one item of all the subgroups that the packer cannot tell apart, and returns the
// subgroups of each item.
func (r *run) addItems(p *packer, subgroups []*subgroup) (subgroupsOf [][]*subgroup) {
	type itemKey struct {
		rules       *filter.NodeRules
		tier        int
		label       *filter.NodeLabel
		domain      int32
		cpu, memory int64
		other       string
		// own is set for a subgroup with host rules, which is never merged with another.
		own *subgroup
	}
	byKey := make(map[itemKey]int, len(subgroups))
	p.items = make([]item, 0, len(subgroups))
	var other []byte
	for i, sg := range subgroups {
		other = other[:0]
		for _, request := range sg.Pod.Other {
			other = binary.AppendVarint(binary.AppendVarint(other, int64(request.Index)), request.Value)
		}
		key := itemKey{sg.Pod.NodeRules, sg.tier, sg.label, sg.domain, sg.Pod.CPU, sg.Pod.Memory, string(other), nil}
		if sg.hasHostRules() {
			key.own = sg
		}
		if index, known := byKey[key]; known {
			p.items[index].count += sg.left
			subgroupsOf[index] = append(subgroupsOf[index], sg)
			continue
		}
		byKey[key] = len(p.items)
		onePerNode := sg.isOnePerNode() || len(sg.PreferredOnHost) > 0
		p.items = append(p.items, newItem(len(p.items), sg.Pod.Requests, sg.left, onePerNode))
		subgroupsOf = append(subgroupsOf, subgroups[i:i+1:i+1])
	}
	addConflicts(p, subgroupsOf)
	return subgroupsOf
}

// addConflicts numbers each counter and host port that keeps two items apart. An item marks the tokens that count
// its pods, and avoids those that its rules forbid.
func addConflicts(p *packer, subgroupsOf [][]*subgroup) {
	type subject struct {
		counter *filter.Counter
		port    podspec.HostPort
	}
	markedBy := map[subject][]int{}
	avoided := make([][]subject, len(subgroupsOf))
	for i, subgroups := range subgroupsOf {
		sg := subgroups[0]
		if !sg.hasHostRules() {
			continue
		}
		for _, c := range sg.Counters {
			markedBy[subject{counter: c}] = append(markedBy[subject{counter: c}], i)
		}
		for _, c := range sg.RequiredOnHost {
			avoided[i] = append(avoided[i], subject{counter: c.Counter})
		}
		for _, port := range sg.Pod.Ports {
			port.IP = ""
			markedBy[subject{port: port}], avoided[i] = append(markedBy[subject{port: port}], i), append(avoided[i], subject{port: port})
		}
	}
	tokens := map[subject]int32{}
	for i, subjects := range avoided {
		for _, s := range subjects {
			if !slices.ContainsFunc(markedBy[s], func(j int) bool { return subgroupsOf[j][0].group != subgroupsOf[i][0].group }) {
				continue
			}
			if _, known := tokens[s]; !known {
				tokens[s] = int32(len(tokens))
				for _, j := range markedBy[s] {
					p.items[j].marks = append(p.items[j].marks, tokens[s])
				}
			}
			p.items[i].avoids = append(p.items[i].avoids, tokens[s])
		}
	}
	p.marked = make([]int32, len(tokens))
}

// addTypes gives the packer a bin for each instance type, and returns their templates in the same order.
func (r *run) addTypes(p *packer, problem *subproblem, subgroupsOf [][]*subgroup) (templates []*filter.Template) {
	for i := range problem.links.All() {
		if t := r.growable[i]; r.canGrow(t) {
			templates = append(templates, t)
		}
	}
	slices.SortStableFunc(templates, func(a, b *filter.Template) int { return cmp.Compare(a.InstanceType.Cost, b.InstanceType.Cost) })
	limits := map[*filter.Pool]*limit{}
	for index, t := range templates {
		b := &bin{index: index, size: &t.Resources, cost: t.InstanceType.Cost, items: bitset.New(len(p.items)), usage: t.Usage}
		position := int(r.position[t.Index])
		for i, subgroups := range subgroupsOf {
			if subgroups[0].types.Has(position) {
				b.items.Add(i)
			}
		}
		if t.Pool.IsLimited() {
			if limits[t.Pool] == nil {
				limits[t.Pool] = &limit{headroom: r.Headroom(t.Pool)}
				p.limits = append(p.limits, limits[t.Pool])
			}
			b.limit = limits[t.Pool]
			b.limit.types++
		}
		p.types = append(p.types, b)
	}
	return templates
}

// addNodes gives the packer a bin for each existing node that may take a pod, and returns those
// nodes in the same order.
func (r *run) addNodes(p *packer, problem *subproblem, subgroupsOf [][]*subgroup) (nodes []*filter.Node) {
	// One subgroup stands for all that allow the same templates.
	type scope struct {
		tier   *tier
		label  *filter.NodeLabel
		domain int32
	}
	var scopes []*subgroup
	seen := map[scope]bool{}
	cpu, memory := problem.subgroups[0].Pod.CPU, problem.subgroups[0].Pod.Memory
	for _, sg := range problem.subgroups {
		cpu, memory = min(cpu, sg.Pod.CPU), min(memory, sg.Pod.Memory)
		if s := (scope{sg.tiers[sg.tier], sg.label, sg.domain}); !seen[s] {
			seen[s], scopes = true, append(scopes, sg)
		}
	}
	for _, n := range r.Nodes {
		allows := func(sg *subgroup) bool { return sg.allows(n.Template) }
		if n.Pods > 0 && n.HoldsSize(cpu, memory) && slices.ContainsFunc(scopes, allows) {
			p.nodes = append(p.nodes, &bin{existing: true, index: len(nodes), size: &n.Resources})
			nodes = append(nodes, n)
		}
	}
	p.nodeTakes = func(node, item int) bool { return subgroupsOf[item][0].takes(nodes[node]) }
	return nodes
}
