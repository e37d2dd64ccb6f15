package scheduling

import (
	"slices"
)

// ties are a class's links to the counters of a topology.
type ties struct {
	// The checks on the hostname differ from node to node, and the others only from site to site.
	hardSite, hardHost, softSite, softHost []check
	// feeds are the counters that a placed pod adds to.
	feeds []*counter
}

// A topology holds the counters for the rules between pods.
type topology struct {
	*Scheduler
	// literal leaves pools without nodes out of spreads, as kube-scheduler does.
	literal bool
	keys    map[string]*topologyKey
	byID    map[string]*counter
	// counters are, once counting is done, those that a pool's first node concerns,
	// and perNode those that each of its nodes does.
	counters, perNode []*counter
	hasNode           []bool // by site
	// selecting finds the counters that select a pod, and repelling the anti-affinity terms that do.
	selecting termIndex[*counter]
	repelling termIndex[check]
	buffer    keyBuffer
}

// newTopology counts the starting nodes' pods for the rules of the classes,
// and returns the ties of each class: nil for one that no rule concerns.
func (s *Scheduler) newTopology(classes []*class, literal bool) (*topology, []*ties) {
	t := &topology{Scheduler: s, literal: literal, hasNode: make([]bool, len(s.sites))}
	all := make([]*ties, len(classes))
	if len(s.guards) == 0 && !slices.ContainsFunc(classes, func(c *class) bool { return len(c.podRules) > 0 }) {
		return t, all
	}
	t.keys, t.byID = map[string]*topologyKey{}, map[string]*counter{}
	tiesOf := func(i int) *ties {
		if all[i] == nil {
			all[i] = &ties{}
		}
		return all[i]
	}
	for i, c := range classes {
		if len(c.podRules) > 0 {
			t.addRules(c, tiesOf(i))
		}
	}

	// Residents have many anti-affinity terms, and few of them concern the batch.
	var guards termIndex[*guard]
	for _, g := range s.guards {
		guards.add(g.term, g)
	}
	active := map[*guard]*counter{}
	for _, c := range classes {
		guards.candidates(c.pod.Labels, func(g *guard) {
			if active[g] == nil && s.selects(g.term, namespaceOf(c.pod), c.pod.Labels) {
				active[g] = t.owners(g.term)
			}
		})
	}
	for i, c := range classes {
		namespace, labels := namespaceOf(c.pod), c.pod.Labels
		t.selecting.candidates(labels, func(counter *counter) {
			if t.seeksAll(counter.terms, namespace, labels) {
				tiesOf(i).feeds, counter.fed = append(tiesOf(i).feeds, counter), true
			}
		})
		t.repelling.candidates(labels, func(check check) {
			if s.selects(check.term, namespace, labels) {
				tiesOf(i).add(check)
			}
		})
	}
	t.countResidents(active)
	return t, all
}

func (t *topology) countResidents(guards map[*guard]*counter) {
	residents := func(at *site, count func(*counter, *site)) {
		for _, r := range at.residents {
			t.selecting.candidates(r.labels, func(c *counter) {
				if (c.spread == nil || !r.terminating) && t.seeksAll(c.terms, r.namespace, r.labels) {
					count(c, at)
				}
			})
		}
	}
	count := func(c *counter, at *site) {
		if !at.isPool() {
			c.addNode(spot{site: at})
			c.add(spot{site: at}, 1)
		} else if c.counted(at) && c.key.domains[at.index] != noDomain {
			if c.daemons == nil {
				c.daemons = make([]int32, len(t.pools))
			}
			c.daemons[at.index]++
		}
	}
	for _, at := range t.sites {
		residents(at, count)
	}
	for g, c := range guards {
		for _, at := range g.sites {
			count(c, at)
		}
	}
	t.counters = slices.DeleteFunc(t.counters, func(c *counter) bool { return c.spread == nil && c.daemons == nil })
	t.perNode = slices.DeleteFunc(slices.Clone(t.counters), func(c *counter) bool { return !c.key.isHost && c.daemons == nil })
	for i, at := range t.start {
		for _, c := range t.concerned(at) {
			c.addNode(spot{site: at, node: i})
		}
		t.hasNode[at.index] = true
	}
}

// concerned returns the counters that another node of the site can change.
func (t *topology) concerned(at *site) []*counter {
	if t.hasNode[at.index] {
		return t.perNode
	}
	return t.counters
}

func (t *topology) seeksAll(terms []*podTerm, namespace string, labels map[string]string) bool {
	for _, term := range terms {
		if !t.seeks(term, namespace, labels) {
			return false
		}
	}
	return true
}

func (t *topology) key(name string) *topologyKey {
	if t.keys[name] == nil {
		t.keys[name] = t.newTopologyKey(name)
	}
	return t.keys[name]
}

// counter returns the counter whose identity is in the buffer.
func (t *topology) counter(key string, terms ...*podTerm) (c *counter, created bool) {
	if c = t.byID[string(t.buffer)]; c != nil {
		return c, false
	}
	c = &counter{key: t.key(key), terms: slices.Clone(terms)}
	t.byID[string(t.buffer)] = c
	t.counters = append(t.counters, c)
	if len(terms) > 0 {
		t.selecting.add(terms[0], c)
	}
	return c, true
}

// owners returns the counter of the pods that have a required anti-affinity term.
func (t *topology) owners(term *podTerm) *counter {
	t.buffer = append(t.buffer[:0], 'o').text(term.id)
	c, created := t.counter(term.key)
	if created {
		t.repelling.add(term, check{podRule: &podRule{kind: repelled, term: term}, counter: c})
	}
	return c
}

func (t *topology) addRules(c *class, to *ties) {
	namespace, labels := namespaceOf(c.pod), c.pod.Labels
	// kube-scheduler counts a pod for required affinity only if it matches all the terms.
	var required []*podTerm
	for _, rule := range c.podRules {
		if rule.kind == affinity && !rule.soft {
			required = append(required, rule.term)
		}
	}
	series := make([]*counter, len(required))

	for i := range c.podRules {
		rule := &c.podRules[i]
		check := check{podRule: rule}
		terms := []*podTerm{rule.term}
		if rule.kind == affinity && !rule.soft {
			terms = required
		}
		if t.seeksAll(terms, namespace, labels) {
			check.self = 1
		}
		if rule.kind == spread {
			check.counter = t.spreadCounter(c, rule)
			to.add(check)
			continue
		}
		t.buffer = append(t.buffer[:0], 'a').text(rule.term.key)
		for _, term := range terms {
			t.buffer = t.buffer.text(term.id)
		}
		check.counter, _ = t.counter(rule.term.key, terms...)
		switch {
		case rule.kind == antiAffinity && !rule.soft:
			to.feeds = append(to.feeds, t.owners(rule.term))
		case rule.kind == affinity && !rule.soft:
			check.counter.attracts = true
			series[rule.index], check.series = check.counter, series
		case rule.kind == affinity:
			check.counter.preferred = check.counter.preferred || check.self == 0
			check.series = []*counter{check.counter}
		}
		to.add(check)
	}
}

func (t *topology) spreadCounter(c *class, rule *podRule) *counter {
	// A node counts only if it has the labels of all the constraints that are as hard as this one.
	eligible := t.index.every.clone()
	for _, other := range c.podRules {
		if other.kind == spread && other.soft == rule.soft {
			eligible.and(t.key(other.term.key).present)
		}
	}
	if rule.honorsAffinity {
		eligible.and(c.nodeRules.selected)
	}
	if rule.honorsTaints {
		eligible.and(c.nodeRules.tolerated)
	}

	// A pool with no nodes is a domain too, if the pod could make it grow.
	key := t.key(rule.term.key)
	promised := newBitset(key.size)
	for _, pool := range t.pools {
		domain := int(key.domains[pool.index])
		if !t.literal && domain >= 0 && !promised.has(domain) && pool.size < pool.limit && eligible.has(pool.index) && c.nodeRules.allowed.has(pool.index) && pool.holds(c.demand) {
			promised.add(domain)
		}
	}

	t.buffer = append(t.buffer[:0], 's').text(rule.term.id).bits(eligible).bits(promised)
	terms := []*podTerm{rule.term}
	if rule.term.selectsEverything() {
		terms = nil // kube-scheduler counts no pod for an empty selector
	}
	counter, created := t.counter(key.name, terms...)
	if created {
		counter.spread = &spreadState{eligible: eligible, promised: slices.Collect(promised.all())}
		for _, domain := range counter.spread.promised {
			counter.addDomain(domain)
		}
	}
	return counter
}

func (t *ties) add(c check) {
	list := &t.hardSite
	switch host := c.counter.key.isHost; {
	case c.soft && host:
		list = &t.softHost
	case c.soft:
		list = &t.softSite
	case host:
		list = &t.hardHost
	}
	*list = append(*list, c)
}

func passAll(checks []check, at spot) bool {
	for i := range checks {
		if !checks[i].passes(at) {
			return false
		}
	}
	return true
}

// metWeight gives nothing for a rule on a label that is not known.
func metWeight(checks []check, at spot) (weight int32) {
	for i := range checks {
		if c := &checks[i]; c.passes(at) && c.counter.key.domainAt(at) != unknownDomain {
			weight += c.weight
		}
	}
	return weight
}

// broken returns a hard check that fails at the spot, or nil. Affinity is the
// last to be blamed, as it is the one that another pod can mend.
func (t *ties) broken(at spot) (worst *check) {
	if t == nil {
		return nil
	}
	for _, checks := range [][]check{t.hardSite, t.hardHost} {
		for i := range checks {
			if c := &checks[i]; !c.passes(at) && (worst == nil || worst.kind == affinity && c.kind != affinity) {
				worst = c
			}
		}
	}
	return worst
}
