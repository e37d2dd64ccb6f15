package scheduling

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// This file keeps preferences on hosts from costing a batch anything. No pod
// asks for a node on their account, but pods that spread out can leave no node
// with room for a large one.

func (r podRule) prefersHosts() bool { return r.soft && r.term.key == corev1.LabelHostname }

func (c *class) prefersHosts() bool {
	return c.nodeRules.hostWeight() > 0 || slices.ContainsFunc(c.podRules, podRule.prefersHosts)
}

func (c *class) withoutHostPreferences() *class {
	if !c.prefersHosts() {
		return c
	}
	plain, rules := *c, *c.nodeRules
	rules.preferences = slices.DeleteFunc(slices.Clone(rules.preferences), func(p preference) bool { return p.onHost })
	plain.nodeRules, plain.podRules = &rules, slices.DeleteFunc(slices.Clone(c.podRules), podRule.prefersHosts)
	return &plain
}

// packingNoise is the share of added capacity by which two packings differ by
// luck. Saving no more than that is not worth a large batch's preferences.
const packingNoise = 0.01

// capHostPreferences solves the batch without its preferences on hosts. If that
// does better, it returns the run that meets most of them on those nodes.
func (r *run) capHostPreferences(classes []*class, pods int) *run {
	if r.ctx.Err() != nil || len(r.added()) == 0 && r.softTaints == 0 && !r.leftSomeOut() {
		return r
	}
	stripped := make([]*class, len(classes))
	for i, c := range classes {
		stripped[i] = c.withoutHostPreferences()
	}
	plain := r.bestRun(r.ctx, stripped, pods)
	kept := r.outcome()
	kept.cost *= 1 - packingNoise
	if r.ctx.Err() != nil || plain.outcome().compare(kept) >= 0 {
		return r
	}
	best := plain.resume(classes)
	for _, order := range []order{mixed, largestFirst} {
		if r.ctx.Err() != nil || order == largestFirst && !best.affordsFirstFit(pods) {
			break
		}
		other := r.converge(r.ctx, classes, plan{order: order, ahead: plain.added(), nodesOnly: true})
		if other.isSettled() && other.outcome().compare(best.outcome()) < 0 {
			best = other
		}
	}
	return best
}
