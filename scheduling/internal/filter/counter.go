package filter

import "github.com/nodekit/nodekit/scheduling/internal/podspec"

// A Counter counts some of the pods in each domain of a label.
type Counter struct {
	Label *NodeLabel
	// Index is its place among the counters of its Topology.
	Index int
	// Classes is the number of the Topology's pods, or classes, that it counts.
	Classes int

	// terms select the pods, all of them together. The counter of the pods that
	// own an anti-affinity term has none.
	terms  []*podspec.Term
	counts sparseCounts
	total  int
	// daemons is how many counted pods a node of each instance type starts with. It is nil for none.
	daemons []int32
	// spread is set for the counter of a spread constraint.
	spread *spreadState

	// version grows whenever an affinity or a spread may have become easier to meet.
	version int
	// reliedOn is set once a hard rule has let a pod through on these counts.
	reliedOn bool
	// required is set for the counter of a required affinity term.
	required bool
}

// Total returns the number of pods in all domains.
func (c *Counter) Total() int { return c.total }

// Count returns the number of pods in a domain.
func (c *Counter) Count(domain int) int { return c.counts.get(domain) }

// CountsDaemons reports whether a new node can add to the counts.
func (c *Counter) CountsDaemons() bool { return c.daemons != nil }

func (c *Counter) countsOn(t *Template) bool {
	return c.spread == nil || c.spread.eligible.Has(t.Index)
}

func (c *Counter) daemonsOn(t *Template) int {
	if c.daemons == nil || !t.IsSimulated() {
		return 0
	}
	return int(c.daemons[t.Index])
}

// countAt includes the daemons of a node that is not there yet.
func (c *Counter) countAt(at Candidate, domain int) int {
	if at.New {
		return c.counts.get(domain) + c.daemonsOn(at.Template)
	}
	return c.counts.get(domain)
}

// addNode counts a node's domain and, for a simulated one, its daemons.
func (c *Counter) addNode(at Candidate) {
	if c.spread != nil && c.countsOn(at.Template) {
		c.addDomain(c.Label.DomainAt(at), false)
	}
	if n := c.daemonsOn(at.Template); n > 0 {
		c.Add(at, n)
	}
}

// Add counts n more pods on a node.
func (c *Counter) Add(at Candidate, n int) {
	domain := c.Label.DomainAt(at)
	if domain < 0 || !c.countsOn(at.Template) {
		return
	}
	before := c.counts.get(domain)
	c.counts.add(domain, n)
	c.total += n
	if c.spread == nil {
		c.version++
	} else {
		c.leaveCount(before)
	}
}

// invalidatedBy reports whether a new node would break the rule for a pod that is
// already placed, had the node been there first.
func (c *Counter) invalidatedBy(at Candidate) bool {
	domain := c.Label.DomainAt(at)
	if !c.reliedOn || domain < 0 || !c.countsOn(at.Template) {
		return false
	}
	if c.spread != nil && c.spread.reliedOnMinimum && !c.spread.has(domain) {
		return true
	}
	return c.daemonsOn(at.Template) > 0 && (!c.Label.IsHost || c.required)
}

// needsDaemonsOf reports whether a placed pod may need a node of the template to be there for its daemons alone.
func (c *Counter) needsDaemonsOf(t *Template) bool {
	switch {
	case !c.reliedOn || c.daemonsOn(t) == 0:
		return false
	case c.Label.IsHost:
		return c.spread != nil && c.spread.reliedOnMinDomains
	}
	return c.required || c.spread != nil
}

// sparseCounts is an array of counts that allocates only the pages it writes
// to: a batch can have thousands of terms that each touch a few of thousands
// of hosts.
type sparseCounts []*[64]int32

func (c sparseCounts) get(i int) int {
	if page := i >> 6; page < len(c) && c[page] != nil {
		return int(c[page][i&63])
	}
	return 0
}

func (c *sparseCounts) add(i, n int) {
	page := i >> 6
	for len(*c) <= page {
		*c = append(*c, nil)
	}
	if (*c)[page] == nil {
		(*c)[page] = new([64]int32)
	}
	(*c)[page][i&63] += int32(n)
}
