package binpack

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/nodekit/nodekit/scheduling/internal/bitset"
	"github.com/nodekit/nodekit/scheduling/internal/filter"
	"github.com/nodekit/nodekit/scheduling/internal/podspec"
)

// This file puts pods to the packer, and its answer into the run.

// maxPackedRules bounds the rules that the packer follows for one pod.
const maxPackedRules = 64

// isPackable reports whether the group needs only room, distance from some pods on its node, and one spread of its own.
func (r *run) isPackable(g *group) bool {
	rules := len(g.Required) + len(g.Preferred) + len(g.RequiredOnHost) + len(g.PreferredOnHost) + len(g.Counters) + len(g.Pod.Ports)
	switch {
	case g.Pod.Shared != nil || g.Pod.NodeRules.MaxHostWeight() > 0:
		return false
	case rules == 0:
		return true
	case r.oneAtATime || rules > maxPackedRules || r.isFollowed(g):
		return false
	case len(g.Required)+len(g.Preferred) > 0 && g.spread() == nil:
		return false
	}
	for _, c := range g.RequiredOnHost {
		// A namespace selector with expressions can select in one direction only, so that the turns matter.
		selector := c.Term.NamespaceSelector
		if !c.Repels() || c.Kind == podspec.AntiAffinity && selector != nil && len(selector.MatchExpressions) > 0 {
			return false
		}
	}
	return !slices.ContainsFunc(g.PreferredOnHost, func(c *filter.Check) bool {
		return !r.keepApart || !c.SelectsSelf || c.Counter.Classes > 1 || isAffinity(c)
	})
}

// A demand is pods of one group that are packed in bulk.
type demand struct {
	*group
	left int
	// tier is where the pods have got to among the group's.
	tier int
	// label is set for the part of a spread that goes to one domain. Its pods
	// have no other tier, and reserved has the node of each until its turn.
	label    *filter.NodeLabel
	domain   int32
	reserved []int32
	// types are those of catalog.growable that it would add.
	types bitset.Set
}

func (d *demand) allows(t *filter.Template) bool {
	return d.tiers[d.tier].Templates.Has(t.Index) && (d.label == nil || d.label.Domains[t.Index] == d.domain)
}

func (d *demand) passesOnHost(at filter.Candidate) bool {
	return d.RequiredOnHost.Pass(at) && d.PreferredOnHost.Pass(at)
}

func (d *demand) takes(n *filter.Node) bool {
	return d.allows(n.Template) && n.Fits(d.Pod) && d.passesOnHost(n.Candidate())
}

// hasHostRules reports whether it matters to the pods which others are on their node, or to those.
func (d *demand) hasHostRules() bool {
	return len(d.RequiredOnHost)+len(d.PreferredOnHost) > 0 || d.hasPorts
}

// A wave is demands that are packed together, as they would add nodes of the same types or within the same limits.
type wave struct {
	demands []*demand
	// links has their types and, for each limited pool among those, its first type. It is empty if none can add a node.
	links   bitset.Set
	choices int
}

func (r *run) packInBulk(demands []*demand) {
	r.packedRules = r.packedRules || slices.ContainsFunc(demands, func(d *demand) bool { return d.hasHostRules() || d.label != nil })
	for len(demands) > 0 && !r.cancelled() {
		for _, w := range r.waves(demands) {
			placed := r.packWave(w)
			if !w.links.IsEmpty() {
				continue
			}
			for _, d := range w.demands {
				switch {
				case placed && d.hasHostRules(): // the packer is stricter than the filters, so ask again
				case d.label != nil:
					d.left = 0
				default:
					d.tier++
				}
			}
		}
		demands = slices.DeleteFunc(demands, func(d *demand) bool { return d.left == 0 || d.tier == len(d.tiers) })
	}
}

// waves puts those with the fewest choices first, so that the others can use the room they leave.
func (r *run) waves(demands []*demand) (waves []*wave) {
	open, firstOfPool := bitset.New(len(r.growable)), make([]int, len(r.growable))
	for i, t := range r.growable {
		if r.canGrow(t) {
			open.Add(i)
		}
		if firstOfPool[i] = i; i > 0 && t.Pool == r.growable[i-1].Pool && t.Pool.IsLimited() {
			firstOfPool[i] = firstOfPool[i-1]
		}
	}
	stuck := &wave{}
	links := open.Clone()
	for _, d := range demands {
		r.findTypes(d, open)
		copy(links, d.types)
		for i := range d.types.All() {
			links.Add(firstOfPool[i])
		}
		to := stuck
		if !links.IsEmpty() {
			waves, to = join(waves, links)
		}
		to.demands, to.choices = append(to.demands, d), max(to.choices, d.choices)
	}
	slices.SortStableFunc(waves, func(a, b *wave) int { return a.choices - b.choices })
	if len(stuck.demands) > 0 {
		waves = slices.Insert(waves, 0, stuck)
	}
	return waves
}

// findTypes sets the demand's types to those of the highest priority that take its pod.
func (r *run) findTypes(d *demand, open bitset.Set) {
	d.types = make(bitset.Set, len(open))
	var first *filter.Template
	for _, t := range d.tiers[d.tier].growable {
		if first != nil && t.Priority() < first.Priority() {
			break
		}
		if i := int(r.position[t.Index]); open.Has(i) && d.allows(t) && t.Holds(d.Pod.Requests) && d.passesOnHost(r.Next(t)) {
			d.types.Add(i)
			first = t
		}
	}
}

// join merges the waves that share a link with the set, and returns that wave.
func join(waves []*wave, links bitset.Set) ([]*wave, *wave) {
	var to *wave
	waves = slices.DeleteFunc(waves, func(w *wave) bool {
		switch {
		case !w.links.Intersects(links):
			return false
		case to == nil:
			to = w
			return false
		}
		to.demands, to.choices = append(to.demands, w.demands...), max(to.choices, w.choices)
		to.links.Or(w.links)
		return true
	})
	if to == nil {
		to = &wave{links: links.Clone()}
		return append(waves, to), to
	}
	to.links.Or(links)
	return waves, to
}

// The work that the packer may spend on a batch, in looks at an item of a few nanoseconds each.
// Counting work and not time keeps the answer the same on every machine.
const (
	baseBudget   = 500_000
	budgetPerPod = 400
)

// packWave reports whether it placed a pod.
func (r *run) packWave(w *wave) (placed bool) {
	p := &packer{dimensions: r.dimensions, cancelled: r.cancelled, largestTypes: r.largestTypes}
	demandsOf := r.addItems(p, w.demands)
	pods := 0
	for i := range p.items {
		pods += p.items[i].count
	}
	p.budget = pods*budgetPerPod + int(int64(baseBudget)*int64(pods)/int64(r.pods))
	templates := r.addTypes(p, w, demandsOf)
	nodes := r.addNodes(p, w, demandsOf)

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
				placed = r.apply(&demandsOf[pick.item.index], n, pick.count) || placed
			}
		}
	}
	return placed
}

// apply puts pods of an item on a node, and drops the demands that are met.
func (r *run) apply(demands *[]*demand, n *filter.Node, count int) (placed bool) {
	for count > 0 {
		d := (*demands)[0]
		if d.hasHostRules() && !d.takes(n) { // two nodes can have one hostname
			break
		}
		taken := min(count, d.left)
		if d.label == nil {
			r.commit(d.group, n, taken)
		} else {
			r.reserve(d.group, n, taken)
			d.hold(n, taken)
			for range taken {
				d.reserved = append(d.reserved, int32(n.Index))
			}
		}
		count, d.left, placed = count-taken, d.left-taken, true
		if d.left == 0 {
			*demands = (*demands)[1:]
		}
	}
	return placed
}

// addItems makes one item of the demands that differ in nothing that packing sees, and returns those of each.
func (r *run) addItems(p *packer, demands []*demand) (demandsOf [][]*demand) {
	type itemKey struct {
		rules       *filter.NodeRules
		tier        int
		label       *filter.NodeLabel
		domain      int32
		cpu, memory int64
		other       string
		// own is set for a demand that is like no other.
		own *demand
	}
	byKey := make(map[itemKey]int, len(demands))
	p.items = make([]item, 0, len(demands))
	var other []byte
	for i, d := range demands {
		other = other[:0]
		for _, request := range d.Pod.Other {
			other = binary.AppendVarint(binary.AppendVarint(other, int64(request.Index)), request.Value)
		}
		key := itemKey{d.Pod.NodeRules, d.tier, d.label, d.domain, d.Pod.CPU, d.Pod.Memory, string(other), nil}
		if d.hasHostRules() {
			key.own = d
		}
		if index, known := byKey[key]; known {
			p.items[index].count += d.left
			demandsOf[index] = append(demandsOf[index], d)
			continue
		}
		byKey[key] = len(p.items)
		p.items = append(p.items, newItem(len(p.items), d.Pod.Requests, d.left, d.isOnePerNode() || len(d.PreferredOnHost) > 0))
		demandsOf = append(demandsOf, demands[i:i+1:i+1])
	}
	addConflicts(p, demandsOf)
	return demandsOf
}

// addConflicts gives the items a token for each counter and port that keeps two of them apart.
func addConflicts(p *packer, demandsOf [][]*demand) {
	type subject struct {
		counter *filter.Counter
		port    podspec.HostPort
	}
	markedBy := map[subject][]int{}
	avoided := make([][]subject, len(demandsOf))
	for i, demands := range demandsOf {
		d := demands[0]
		if !d.hasHostRules() {
			continue
		}
		for _, c := range d.Counters {
			markedBy[subject{counter: c}] = append(markedBy[subject{counter: c}], i)
		}
		for _, c := range d.RequiredOnHost {
			avoided[i] = append(avoided[i], subject{counter: c.Counter})
		}
		for _, port := range d.Pod.Ports {
			port.IP = ""
			markedBy[subject{port: port}], avoided[i] = append(markedBy[subject{port: port}], i), append(avoided[i], subject{port: port})
		}
	}
	tokens := map[subject]int32{}
	for i, subjects := range avoided {
		for _, s := range subjects {
			if !slices.ContainsFunc(markedBy[s], func(j int) bool { return demandsOf[j][0].group != demandsOf[i][0].group }) {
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

// addTypes returns the template of each of the packer's types.
func (r *run) addTypes(p *packer, w *wave, demandsOf [][]*demand) (templates []*filter.Template) {
	for i := range w.links.All() {
		if t := r.growable[i]; r.canGrow(t) {
			templates = append(templates, t)
		}
	}
	slices.SortStableFunc(templates, func(a, b *filter.Template) int { return cmp.Compare(a.InstanceType.Cost, b.InstanceType.Cost) })
	limits := map[*filter.Pool]*limit{}
	for index, t := range templates {
		b := &bin{index: index, size: &t.Resources, cost: t.InstanceType.Cost, items: bitset.New(len(p.items)), usage: t.Usage}
		position := int(r.position[t.Index])
		for i, demands := range demandsOf {
			if demands[0].types.Has(position) {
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

// addNodes returns the node of each of the packer's.
func (r *run) addNodes(p *packer, w *wave, demandsOf [][]*demand) (nodes []*filter.Node) {
	// One demand stands for all that allow the same templates.
	type scope struct {
		tier   *tier
		label  *filter.NodeLabel
		domain int32
	}
	var scopes []*demand
	seen := map[scope]bool{}
	cpu, memory := w.demands[0].Pod.CPU, w.demands[0].Pod.Memory
	for _, d := range w.demands {
		cpu, memory = min(cpu, d.Pod.CPU), min(memory, d.Pod.Memory)
		if s := (scope{d.tiers[d.tier], d.label, d.domain}); !seen[s] {
			seen[s], scopes = true, append(scopes, d)
		}
	}
	for _, n := range r.Nodes {
		if n.Pods > 0 && n.HoldsSize(cpu, memory) && slices.ContainsFunc(scopes, func(d *demand) bool { return d.allows(n.Template) }) {
			p.nodes = append(p.nodes, &bin{existing: true, index: len(nodes), size: &n.Resources})
			nodes = append(nodes, n)
		}
	}
	p.nodeTakes = func(node, item int) bool { return demandsOf[item][0].takes(nodes[node]) }
	return nodes
}
