package filter

import "github.com/nodekit/nodekit/scheduling/internal/podspec"

// Constraints join a pod to the counters of a Topology.
type Constraints struct {
	// The checks on the hostname differ from node to node, and the others only from template to template.
	Required, RequiredOnHost, Preferred, PreferredOnHost Checks
	// Counters are those that count the pod once it is placed.
	Counters []*Counter
}

// A Check is a rule between pods, joined to the counter that decides it.
type Check struct {
	*podspec.Rule
	Counter *Counter
	// SelectsSelf is set when the rule selects the pod itself.
	SelectsSelf bool
	// allTerms are the counters of all the pod's required affinity terms.
	allTerms []*Counter
}

// Checks is a list of checks.
type Checks []*Check

func (c *Constraints) add(check *Check) {
	list := &c.Required
	switch onHost := check.Counter.Label.IsHost; {
	case check.Soft && onHost:
		list = &c.PreferredOnHost
	case check.Soft:
		list = &c.Preferred
	case onHost:
		list = &c.RequiredOnHost
	}
	*list = append(*list, check)
}

// Passes evaluates the rule. One on a label that the pool cannot know passes.
func (c *Check) Passes(at Candidate) bool {
	domain := c.Counter.Label.DomainAt(at)
	switch domain {
	case UnknownDomain:
		return true
	case NoDomain:
		return c.Repels()
	}
	count := c.Counter.countAt(at, domain)
	switch c.Kind {
	case podspec.Spread:
		return c.skew(at, domain, count) <= c.MaxSkew
	case podspec.Affinity:
		return count > 0 || c.isFirstSelfAffinePod(at)
	}
	return count == 0
}

// Repels reports whether the rule is an anti-affinity, of this pod or of another.
func (c *Check) Repels() bool {
	return c.Kind == podspec.AntiAffinity || c.Kind == podspec.ExistingAntiAffinity
}

// Pass reports whether all the checks pass.
func (checks Checks) Pass(at Candidate) bool {
	for _, c := range checks {
		if !c.Passes(at) {
			return false
		}
	}
	return true
}

// Weight adds up the checks that pass. It gives nothing for one on a label that is not known.
func (checks Checks) Weight(at Candidate) (weight int32) {
	for _, c := range checks {
		if c.Passes(at) && c.Counter.Label.DomainAt(at) != UnknownDomain {
			weight += c.Weight
		}
	}
	return weight
}

// MaxWeight is the most that Weight can be.
func (checks Checks) MaxWeight() (weight int32) {
	for _, c := range checks {
		weight += c.Weight
	}
	return weight
}

// Version grows whenever a node that failed one of the checks may pass it now.
func (checks Checks) Version() (version int) {
	for _, c := range checks {
		if !c.Repels() {
			version += c.Counter.version
		}
	}
	return version
}

// Failed returns a required check that fails, or nil. It returns an affinity only if nothing else fails, since
// placing another pod can still satisfy that. c may be nil.
func (c *Constraints) Failed(at Candidate) (failed *Check) {
	if c == nil {
		return nil
	}
	for _, checks := range [...]Checks{c.Required, c.RequiredOnHost} {
		for _, check := range checks {
			switch {
			case check.Passes(at):
			case check.Kind != podspec.Affinity:
				return check
			case failed == nil:
				failed = check
			}
		}
	}
	return failed
}

// AppendUnmet appends the preferred rules that fail. c may be nil.
func (c *Constraints) AppendUnmet(rules []*podspec.Rule, at Candidate) []*podspec.Rule {
	if c == nil {
		return rules
	}
	for _, checks := range [...]Checks{c.Preferred, c.PreferredOnHost} {
		for _, check := range checks {
			if !check.Passes(at) {
				rules = append(rules, check.Rule)
			}
		}
	}
	return rules
}

// MarkReliedOn records that a pod's placement depends on the counters of its required checks, for
// Topology.Invalidates.
func (c *Constraints) MarkReliedOn(at Candidate) {
	for _, checks := range [...]Checks{c.Required, c.RequiredOnHost} {
		for _, check := range checks {
			check.Counter.reliedOn = true
			if check.Kind == podspec.Spread {
				check.markSpreadReliedOn(at)
			}
		}
	}
}
