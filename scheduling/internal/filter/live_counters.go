package filter

import (
	"slices"

	"github.com/nodekit/nodekit/scheduling/internal/bitset"
	"github.com/nodekit/nodekit/scheduling/internal/podspec"
)

// liveCounters are those that the pods asked about so far have needed.
type liveCounters struct {
	byKey map[counterKey]*liveCounter
	// ofPod has those that select each pod, by its ID. selecting finds them for a pod that is registered later.
	ofPod     [][]*liveCounter
	selecting termIndex[*liveCounter]
	// owners count the pods that have a required anti-affinity term, by its ID.
	owners  map[string]*liveCounter
	domains map[domainsKey]*spreadDomains
	// domainsOfRule saves making a domainsKey, which takes time for each template.
	domainsOfRule map[spreadRule]*spreadDomains
}

type spreadRule struct {
	*podspec.Rule
	*NodeRules
}

type counterKey struct {
	label   *NodeLabel
	terms   string
	domains *spreadDomains
}

// A liveCounter is a Counter that can count down.
type liveCounter struct {
	Counter
	// The rest is for a spread. occupied is the number of domains that have a
	// pod, and withCount the number that have each count above zero.
	domains   *spreadDomains
	occupied  int
	withCount map[int]int
}

// spreadDomains are the domains of all the spreads that count the same nodes.
type spreadDomains struct {
	domainsKey
	eligible bitset.Set
	nodes    sparseCounts
	size     int
}

type domainsKey struct {
	label     *NodeLabel
	templates string
	// tolerations is set for a spread that honors taints.
	tolerations *NodeRules
}

func (d *spreadDomains) includes(n *Node) bool {
	return d.eligible.Has(n.Template.Index) && (d.tolerations == nil || d.tolerations.toleratesAdded(n.Template))
}

func (d *spreadDomains) add(n *Node, delta int) {
	domain := d.label.DomainAt(n.Candidate())
	if domain < 0 || !d.includes(n) {
		return
	}
	before := d.nodes.get(domain)
	d.nodes.add(domain, delta)
	if before == 0 || before+delta == 0 {
		d.size += delta
	}
}

func (c *liveCounter) add(n *Node, terminating bool, delta int) {
	domain := c.Label.DomainAt(n.Candidate())
	if domain < 0 || c.domains != nil && (terminating || !c.domains.includes(n)) {
		return
	}
	before := c.counts.get(domain)
	c.counts.add(domain, delta)
	c.total += delta
	if c.domains != nil {
		c.tally(before, -1)
		c.tally(before+delta, 1)
	}
}

func (c *liveCounter) tally(count, domains int) {
	if count == 0 {
		return
	}
	c.occupied += domains
	c.withCount[count] += domains
	if c.withCount[count] == 0 {
		delete(c.withCount, count)
	}
}

// refresh brings up to date what a Check reads of a spread.
func (c *liveCounter) refresh() {
	c.spread.size, c.spread.minimum = c.domains.size, 0
	if c.occupied > 0 && c.occupied == c.domains.size {
		c.spread.minimum = Unlimited
		for count := range c.withCount {
			c.spread.minimum = min(c.spread.minimum, count)
		}
	}
}

func (l *Live) countPod(n *Node, pod *BoundPod, delta int) {
	if pod.ID >= len(l.counters.ofPod) {
		l.added.mutex.RLock()
		l.catchUp()
		l.added.mutex.RUnlock()
	}
	for _, c := range l.counters.ofPod[pod.ID] {
		c.add(n, pod.terminating, delta)
	}
	for term := range pod.antiAffinity {
		if c := l.counters.owners[term.ID]; c != nil {
			c.add(n, false, delta)
		}
	}
}

// catchUp finds the counters of the pods that were registered since its last call. It needs the lock on them.
func (l *Live) catchUp() {
	for _, pod := range l.added.index.all[len(l.counters.ofPod)-len(l.bound.all):] {
		var counters []*liveCounter
		l.counters.selecting.candidates(pod.namespace, pod.labels, func(c *liveCounter) {
			if l.matchesIncoming(c.terms, pod.namespace, pod.labels) {
				counters = append(counters, c)
			}
		})
		l.counters.ofPod = append(l.counters.ofPod, counters)
	}
}

// Constraints joins a pod to the counters. They hold until the next change.
func (l *Live) Constraints(p *Pod) *Constraints {
	l.added.mutex.RLock()
	defer l.added.mutex.RUnlock()
	if l.counters == nil {
		l.counters = &liveCounters{
			byKey: map[counterKey]*liveCounter{}, ofPod: make([][]*liveCounter, len(l.bound.all)),
			owners:  map[string]*liveCounter{},
			domains: map[domainsKey]*spreadDomains{}, domainsOfRule: map[spreadRule]*spreadDomains{},
		}
	}
	l.catchUp()
	spec, constraints := p.Spec, &Constraints{}
	required := requiredAffinity(spec)
	allTerms := make([]*Counter, len(required))
	for i := range spec.Rules {
		rule := &spec.Rules[i]
		check, terms := &Check{Rule: rule}, []*podspec.Term{rule.Term}
		switch {
		case rule.Kind == podspec.Spread:
			c := l.counter(rule, terms, l.domainsOf(p, rule))
			c.refresh()
			check.Counter = &c.Counter
		case rule.Kind == podspec.Affinity && !rule.Soft:
			terms = required
			check.Counter = &l.counter(rule, terms, nil).Counter
			allTerms[rule.Index], check.allTerms = check.Counter, allTerms
		default:
			check.Counter = &l.counter(rule, terms, nil).Counter
			check.allTerms = []*Counter{check.Counter}
		}
		check.SelectsSelf = l.matchesIncoming(terms, spec.Namespace, spec.Labels)
		constraints.add(check)
	}
	for _, index := range [...]*antiAffinityIndex{&l.bound.antiAffinityIndex, &l.added.antiAffinityIndex} {
		index.antiAffinity.candidates(spec.Namespace, spec.Labels, func(term *podspec.Term) {
			if !l.matchesExisting(term, spec.Namespace, spec.Labels) {
				return
			}
			if c := l.ownersOf(term); c.total > 0 {
				constraints.add(&Check{Rule: &podspec.Rule{Kind: podspec.ExistingAntiAffinity, Term: term}, Counter: &c.Counter})
			}
		})
	}
	return constraints
}

func (l *Live) domainsOf(p *Pod, rule *podspec.Rule) *spreadDomains {
	if d := l.counters.domainsOfRule[spreadRule{rule, p.NodeRules}]; d != nil {
		return d
	}
	eligible := l.eligibleFor(p, rule)
	key := domainsKey{label: l.index.label(rule.Term.TopologyKey), templates: string(eligible.AppendTo(nil))}
	if rule.HonorsTaints {
		key.tolerations = p.NodeRules
	}
	d := l.counters.domains[key]
	if d == nil {
		d = &spreadDomains{domainsKey: key, eligible: eligible}
		for _, n := range l.Nodes {
			if !n.Removed {
				d.add(n, 1)
			}
		}
		l.counters.domains[key] = d
	}
	l.counters.domainsOfRule[spreadRule{rule, p.NodeRules}] = d
	return d
}

func (l *Live) counter(rule *podspec.Rule, terms []*podspec.Term, domains *spreadDomains) *liveCounter {
	key := counterKey{label: l.index.label(rule.Term.TopologyKey), domains: domains}
	for _, term := range terms {
		key.terms += term.ID // no ID begins with another
	}
	if c := l.counters.byKey[key]; c != nil {
		return c
	}
	c := &liveCounter{Counter: Counter{Label: key.label, terms: terms}, domains: domains}
	l.counters.byKey[key] = c
	if domains != nil {
		c.spread, c.withCount = &spreadState{}, map[int]int{}
		if rule.Term.SelectsEverything() {
			return c // kube-scheduler counts no pod for an empty selector
		}
	}
	l.counters.selecting.add(terms[0], c)
	for _, index := range [...]*podIndex{l.bound.byLabel(), l.added.index} {
		for _, pod := range index.candidates(terms[0]) {
			if l.matchesIncoming(terms, pod.namespace, pod.labels) {
				l.counters.ofPod[pod.ID] = append(l.counters.ofPod[pod.ID], c)
				l.countWhereItIs(c, pod)
			}
		}
	}
	return c
}

func (l *Live) ownersOf(term *podspec.Term) *liveCounter {
	c := l.counters.owners[term.ID]
	if c == nil {
		c = &liveCounter{Counter: Counter{Label: l.index.label(term.TopologyKey)}}
		l.counters.owners[term.ID] = c
		for _, pod := range slices.Concat(l.bound.owners[term.ID], l.added.owners[term.ID]) {
			l.countWhereItIs(c, pod)
		}
	}
	return c
}

func (l *Live) countWhereItIs(c *liveCounter, pod *BoundPod) {
	if pod.Object != nil {
		if n := l.NodeOf(pod); n != nil {
			c.add(n, l.locations[pod.ID].terminating, 1)
		}
		return
	}
	// The pod of a DaemonSet stands for those on all its nodes.
	for _, n := range l.Nodes {
		if !n.Removed && slices.Contains(n.BoundPods, pod) {
			c.add(n, false, 1)
		}
	}
}

// frozenAt returns a copy with the figures that describe its failure at one node.
func (c *Check) frozenAt(at Candidate) *Check {
	frozen := *c
	frozen.Counter = &Counter{Label: c.Counter.Label}
	if domain := c.Counter.Label.DomainAt(at); domain >= 0 {
		frozen.Counter.counts.add(domain, c.Counter.counts.get(domain))
	}
	if s := c.Counter.spread; s != nil {
		frozen.Counter.spread = &spreadState{size: s.size, minimum: s.minimum}
	}
	return &frozen
}
