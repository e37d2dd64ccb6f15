package scheduling

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Values of topologyKey.domains that are not domains.
const (
	noDomain      = -1 // the site lacks the label
	unknownDomain = -2 // the pool cannot know the label
	ownDomain     = -3 // each node of the pool is a domain
)

// A topologyKey numbers the domains of a label.
type topologyKey struct {
	name    string
	isHost  bool
	domains []int32 // by site
	// size is the number of the label's values. Simulated hosts are numbered after them.
	size int
	// present are the sites that have the label or may have it.
	present bitset
}

func (s *Scheduler) newTopologyKey(name string) *topologyKey {
	values := s.index.labels[name]
	k := &topologyKey{name: name, isHost: name == corev1.LabelHostname, domains: make([]int32, len(s.sites)), size: len(values), present: s.index.none()}
	unknown := s.index.unknownAt(name)
	for i, at := range s.sites {
		switch {
		case k.isHost && at.isPool():
			k.domains[i] = ownDomain
		case unknown != nil && unknown.has(i):
			k.domains[i] = unknownDomain
		default:
			k.domains[i] = noDomain
			continue
		}
		k.present.add(i)
	}
	for domain, value := range slices.Sorted(maps.Keys(values)) {
		k.present.addAll(values[value])
		for _, i := range values[value] {
			k.domains[i] = int32(domain)
		}
	}
	return k
}

// A spot is a node, or the node that a pool would add next.
type spot struct {
	site *site
	node int
	// unborn is set for a node that is not there yet, so that its daemons are not counted yet.
	unborn bool
}

func (k *topologyKey) domainAt(at spot) int {
	domain := int(k.domains[at.site.index])
	if domain == ownDomain {
		return k.size + at.node
	}
	return domain
}

// A counter counts some of the pods in each domain of a label.
type counter struct {
	key *topologyKey
	// terms select the pods, all of them together. The counter of the pods that
	// own an anti-affinity term has none.
	terms  []*podTerm
	counts sparseCounts
	total  int
	// daemons is how many counted pods a node of each pool starts with. It is nil for none.
	daemons []int32
	// spread is set for the counter of a spread constraint.
	spread *spreadState

	// consulted is set once a hard rule has let a pod through on these counts.
	consulted bool
	// attracts is set for the counter of a required affinity term.
	attracts bool
	// preferred is set when a pod prefers to be beside the counted pods, and is not one of them.
	preferred bool
	// fed is set when the terms select a pod of the batch.
	fed bool
}

// spreadState follows the emptiest domain of a spread.
type spreadState struct {
	// eligible are the sites that count.
	eligible bitset
	domains  []int32
	isDomain sparseCounts
	// least is the count of the emptiest domain, and atLeast the number of domains that have it.
	least, atLeast int
	// promised are the domains that count although they have no node yet.
	promised []int
	// relied is set once a pod was let through only because no domain was empty.
	relied bool
	// numbered is set once a pod relied on there being minDomains domains.
	numbered bool
	// open makes the least count zero, for a domain that may yet appear.
	open bool
}

func (c *counter) counted(at *site) bool {
	return c.spread == nil || c.spread.eligible.has(at.index)
}

func (c *counter) daemonsAt(at *site) int {
	if c.daemons == nil || !at.isPool() {
		return 0
	}
	return int(c.daemons[at.index])
}

func (c *counter) addDomain(domain int) {
	s := c.spread
	if domain < 0 || s.isDomain.get(domain) > 0 {
		return
	}
	s.isDomain.add(domain, 1)
	s.domains = append(s.domains, int32(domain))
	if s.least > 0 {
		s.least, s.atLeast = 0, 0
	}
	s.atLeast++
}

// addNode counts a node's domain and, for a pool, its daemons.
func (c *counter) addNode(at spot) {
	if c.spread != nil && c.counted(at.site) {
		domain := c.key.domainAt(at)
		c.addDomain(domain)
		if i := slices.Index(c.spread.promised, domain); i >= 0 {
			c.spread.promised = slices.Delete(c.spread.promised, i, i+1)
		}
	}
	if n := c.daemonsAt(at.site); n > 0 {
		c.add(at, n)
	}
}

func (c *counter) add(at spot, n int) {
	domain := c.key.domainAt(at)
	if domain < 0 || !c.counted(at.site) {
		return
	}
	before := c.counts.get(domain)
	c.counts.add(domain, n)
	c.total += n
	if s := c.spread; s != nil && before == s.least {
		if s.atLeast--; s.atLeast == 0 {
			s.least, s.atLeast = c.leastExcept(-1)
		}
	}
}

// leastExcept returns the lowest count among the other domains, and how many have it.
func (c *counter) leastExcept(skipped int) (least, times int) {
	least = unlimited
	for _, domain := range c.spread.domains {
		switch n := c.counts.get(int(domain)); {
		case int(domain) == skipped:
		case n < least:
			least, times = n, 1
		case n == least:
			times++
		}
	}
	return least, times
}

// upsetBy reports whether a new node would break the rule for a pod that is
// already placed, had the node been there first.
func (c *counter) upsetBy(at spot) bool {
	domain := c.key.domainAt(at)
	if !c.consulted || domain < 0 || !c.counted(at.site) {
		return false
	}
	if c.spread != nil && c.spread.relied && c.spread.isDomain.get(domain) == 0 {
		return true
	}
	return c.daemonsAt(at.site) > 0 && (!c.key.isHost || c.attracts)
}

// dependsOn reports whether a placed pod may need a node of the pool to be there for its daemons alone.
func (c *counter) dependsOn(pool *site) bool {
	switch {
	case !c.consulted || c.daemonsAt(pool) == 0:
		return false
	case c.key.isHost:
		return c.spread != nil && c.spread.numbered
	}
	return c.attracts || c.spread != nil
}

// A check is a pod's rule joined to the counter that decides it.
type check struct {
	*podRule
	counter *counter
	// self is 1 when the rule selects the pod itself.
	self int
	// series are the counters of all the pod's required affinity terms.
	series []*counter
}

func (c *check) passes(at spot) bool {
	domain := c.counter.key.domainAt(at)
	switch domain {
	case unknownDomain:
		return true
	case noDomain:
		return c.kind == antiAffinity || c.kind == repelled
	}
	count := c.counter.counts.get(domain)
	if at.unborn {
		count += c.counter.daemonsAt(at.site)
	}
	switch c.kind {
	case spread:
		return count+c.self-c.floor(at, domain, count) <= c.maxSkew
	case affinity:
		return count > 0 || c.startsSeries(at)
	}
	return count == 0
}

// floor returns the count that a spread's skew is measured from, given the count at the spot.
func (c *check) floor(at spot, domain, count int) int {
	s := c.counter.spread
	domains, least := len(s.domains), s.least
	if at.unborn {
		if s.isDomain.get(domain) == 0 {
			if domains++; domains == 1 || count < least {
				least = count
			}
		} else if c.counter.daemonsAt(at.site) > 0 {
			others, _ := c.counter.leastExcept(domain)
			least = min(others, count)
		}
	}
	if s.open || domains < c.minDomains {
		return 0
	}
	return least
}

// startsSeries reports whether the pod is the first of a set with affinity to itself, which may go anywhere.
func (c *check) startsSeries(at spot) bool {
	if c.self == 0 {
		return false
	}
	for _, counter := range c.series {
		if counter.total > 0 || at.unborn && counter.daemonsAt(at.site) > 0 {
			return false
		}
	}
	return true
}

// consult records that a pod is being placed on the strength of this hard check.
func (c *check) consult(at spot) {
	c.counter.consulted = true
	if s := c.counter.spread; s != nil && s.least > 0 {
		if domain := c.counter.key.domainAt(at); domain >= 0 && c.counter.counts.get(domain)+c.self > c.maxSkew {
			s.relied, s.numbered = true, s.numbered || c.minDomains > 1
		}
	}
}
