package filter

import (
	"fmt"
	"slices"

	"github.com/nodekit/nodekit/scheduling/internal/bitset"
	"github.com/nodekit/nodekit/scheduling/internal/podspec"
)

// spreadState follows the global minimum of a spread: the count of its emptiest domain.
type spreadState struct {
	// eligible are the templates that count.
	eligible bitset.Set
	domains  []int32
	isDomain sparseCounts
	// size is the number of domains. A Live keeps only that, and the minimum.
	size int
	// atMinimum is the number of domains that have the minimum.
	minimum, atMinimum int
	// withoutNodes are the domains that count because a pool could add a node to them.
	withoutNodes []int
	// assumeEmptyDomain makes the minimum zero, for a domain that may yet appear.
	assumeEmptyDomain bool
	// reliedOnMinimum is set once a pod was let through only because no domain was
	// empty, and reliedOnMinDomains if that took a number of domains.
	reliedOnMinimum, reliedOnMinDomains bool
}

func (s *spreadState) has(domain int) bool { return s.isDomain.get(domain) > 0 }

// eligibleFor returns the templates that count for a spread.
func (c *Cluster) eligibleFor(p *Pod, rule *podspec.Rule) bitset.Set {
	// A node counts only if it has the labels of all the constraints that are as hard as this one.
	eligible := c.index.every.Clone()
	for _, other := range p.Spec.Rules {
		if other.Kind != podspec.Spread || other.Soft != rule.Soft {
			continue
		}
		label := c.index.label(other.Term.TopologyKey)
		labelled := label.present
		if label.unknown != nil {
			labelled = labelled.Clone()
			labelled.Or(label.unknown)
		}
		eligible.And(labelled)
	}
	if rule.HonorsAffinity {
		eligible.And(p.NodeRules.Selected)
	}
	if rule.HonorsTaints {
		eligible.And(p.NodeRules.tolerated)
	}
	return eligible
}

func (t *Topology) spreadCounter(p *Pod, rule *podspec.Rule) *Counter {
	eligible := t.eligibleFor(p, rule)
	label := t.index.label(rule.Term.TopologyKey)
	var reachable bitset.Set
	if t.countEmptyPools && !label.IsHost {
		reachable = t.reachableDomains(p, label, eligible)
	}
	t.id = reachable.AppendTo(eligible.AppendTo(appendText(append(t.id[:0], 's'), rule.Term.ID)))
	terms := []*podspec.Term{rule.Term}
	if rule.Term.SelectsEverything() {
		terms = nil // kube-scheduler counts no pod for an empty selector
	}
	counter, created := t.counter(label.Key, terms...)
	if created {
		counter.spread = &spreadState{eligible: eligible}
		for domain := range reachable.All() {
			counter.addDomain(domain, true)
		}
	}
	return counter
}

// reachableDomains returns those where the pod could make a pool grow.
func (t *Topology) reachableDomains(p *Pod, label *NodeLabel, eligible bitset.Set) bitset.Set {
	reachable, found := bitset.New(len(label.values)), 0
	for i := range p.NodeRules.Allowed.Between(0, len(t.Simulated)) {
		domain, template := int(label.Domains[i]), t.Templates[i]
		if domain < 0 || reachable.Has(domain) || !eligible.Has(i) || !template.Holds(p.Requests) || !t.CanAdd(template) {
			continue
		}
		reachable.Add(domain)
		if found++; found == len(label.values) {
			break
		}
	}
	return reachable
}

func (c *Counter) addDomain(domain int, withoutNodes bool) {
	s := c.spread
	switch {
	case domain < 0:
		return
	case s.has(domain):
		if i := slices.Index(s.withoutNodes, domain); i >= 0 {
			s.withoutNodes = slices.Delete(s.withoutNodes, i, i+1)
		}
		return
	case withoutNodes:
		s.withoutNodes = append(s.withoutNodes, domain)
	}
	s.isDomain.add(domain, 1)
	s.domains = append(s.domains, int32(domain))
	s.size++
	if s.minimum > 0 {
		s.minimum, s.atMinimum = 0, 0
	}
	s.atMinimum++
}

// leaveCount notes that a domain no longer has this count.
func (c *Counter) leaveCount(count int) {
	s := c.spread
	if count != s.minimum {
		return
	}
	if s.atMinimum--; s.atMinimum == 0 {
		c.findMinimum()
	}
}

func (c *Counter) findMinimum() {
	if s := c.spread; len(s.domains) > 0 {
		s.minimum, s.atMinimum = c.minimumExcept(-1)
		c.version++
	}
}

// minimumExcept returns the lowest count among the other domains, and how many have it.
func (c *Counter) minimumExcept(skipped int) (minimum, times int) {
	minimum = Unlimited
	for _, domain := range c.spread.domains {
		switch n := c.counts.get(int(domain)); {
		case int(domain) == skipped:
		case n < minimum:
			minimum, times = n, 1
		case n == minimum:
			times++
		}
	}
	return minimum, times
}

// Domains returns those of a spread's counter. The list is the counter's own.
func (c *Counter) Domains() []int32 { return c.spread.domains }

func (c *Check) self() int {
	if c.SelectsSelf {
		return 1
	}
	return 0
}

// skew returns that of a domain with the pod in it, given its count without.
func (c *Check) skew(at Candidate, domain, count int) int {
	return count + c.self() - c.globalMinimum(at, domain, count)
}

func (c *Check) globalMinimum(at Candidate, domain, count int) int {
	s := c.Counter.spread
	domains, minimum := s.size, s.minimum
	switch {
	case !at.New:
	case !s.has(domain):
		if domains++; domains == 1 || count < minimum {
			minimum = count
		}
	case c.Counter.daemonsOn(at.Template) > 0:
		others, _ := c.Counter.minimumExcept(domain)
		minimum = min(others, count)
	}
	if s.assumeEmptyDomain || domains < c.MinDomains {
		return 0
	}
	return minimum
}

func (c *Check) markSpreadReliedOn(at Candidate) {
	s, domain := c.Counter.spread, c.Counter.Label.DomainAt(at)
	if s.minimum > 0 && domain >= 0 && c.Counter.counts.get(domain)+c.self() > c.MaxSkew {
		s.reliedOnMinimum = true
		s.reliedOnMinDomains = s.reliedOnMinDomains || c.MinDomains > 1
	}
}

func (r *Rejection) describeSpread() string {
	c := r.check
	domain := c.Counter.Label.DomainAt(r.At)
	if domain == NoDomain {
		return r.describeMissingKey("spread constraint")
	}
	n := c.Counter.countAt(r.At, domain)
	return fmt.Sprintf("would have %s with %s %s against %d in the emptiest domain, and maxSkew is %d",
		count(n+c.self(), "pod"), r.describeSelector(), r.describeDomain(), c.globalMinimum(r.At, domain, n), c.MaxSkew)
}

// IsSpread reports whether the counter is that of a spread constraint.
func (c *Counter) IsSpread() bool { return c.spread != nil }
