package filter

import (
	"context"
	"encoding/binary"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodekit/nodekit/scheduling/internal/bitset"
	"github.com/nodekit/nodekit/scheduling/internal/podspec"
)

// A Topology has the counters for the rules between some pods and those of a Snapshot.
// Making one costs time for the pods that those rules select, not for all that are bound.
type Topology struct {
	*Snapshot
	// Constraints has an entry for each of the pods. It is nil for one that no rule concerns.
	Constraints []*Constraints
	Counters    []*Counter

	countEmptyPools bool
	byID            map[string]*Counter
	id              []byte
	// owners has the counters of the pods that have a required anti-affinity term, by its ID.
	owners map[string]*Counter
	// selecting finds the counters that select a pod, and existingAntiAffinity the terms that keep it away.
	selecting            termIndex[*Counter]
	existingAntiAffinity termIndex[*Check]

	// onFirstNode are the counters that a template's first node can change, and onEachNode those that any can.
	onFirstNode, onEachNode []*Counter
	hasNode                 bitset.Set
}

// NewTopology only reads the Snapshot. With countEmptyPools, a domain without nodes counts
// for a spread if the pod could make a pool grow there; kube-scheduler sees only nodes.
// The only error is the context's.
func NewTopology(ctx context.Context, s *Snapshot, pods []*Pod, countEmptyPools bool) (*Topology, error) {
	t := &Topology{Snapshot: s, Constraints: make([]*Constraints, len(pods)), countEmptyPools: countEmptyPools, hasNode: s.index.none()}
	if len(s.bound.owners) == 0 && !slices.ContainsFunc(pods, func(p *Pod) bool { return len(p.Spec.Rules) > 0 }) {
		return t, nil
	}
	t.byID, t.owners = map[string]*Counter{}, map[string]*Counter{}
	for _, step := range [...]func(int, *Pod){t.addRules, t.addSelections} {
		for i, p := range pods {
			if i%64 == 63 && ctx.Err() != nil {
				return nil, ctx.Err()
			}
			step(i, p)
		}
	}
	if err := t.countBoundPods(ctx); err != nil {
		return nil, err
	}
	t.countNodes()
	return t, nil
}

func (t *Topology) constraintsOf(pod int) *Constraints {
	if t.Constraints[pod] == nil {
		t.Constraints[pod] = &Constraints{}
	}
	return t.Constraints[pod]
}

// addRules makes the counters for a pod's rules, and for the bound pods' rules against it.
func (t *Topology) addRules(i int, p *Pod) {
	spec := p.Spec
	if len(spec.Rules) > 0 {
		t.addAffinity(p, t.constraintsOf(i))
	}
	for j := range spec.Rules {
		if rule := &spec.Rules[j]; rule.Kind == podspec.Spread {
			self := t.matchesIncoming([]*podspec.Term{rule.Term}, spec.Namespace, spec.Labels)
			t.Constraints[i].add(&Check{Rule: rule, Counter: t.spreadCounter(p, rule), SelectsSelf: self})
		}
	}
	t.bound.antiAffinity.candidates(spec.Namespace, spec.Labels, func(term *podspec.Term) {
		if t.owners[term.ID] == nil && t.matchesExisting(term, spec.Namespace, spec.Labels) {
			t.ownersOf(term)
		}
	})
}

// addSelections joins a pod to the rules that select it.
func (t *Topology) addSelections(i int, p *Pod) {
	spec := p.Spec
	t.selecting.candidates(spec.Namespace, spec.Labels, func(c *Counter) {
		if t.matchesIncoming(c.terms, spec.Namespace, spec.Labels) {
			to := t.constraintsOf(i)
			to.Counters = append(to.Counters, c)
			c.Classes++
		}
	})
	t.existingAntiAffinity.candidates(spec.Namespace, spec.Labels, func(check *Check) {
		if t.matchesExisting(check.Term, spec.Namespace, spec.Labels) {
			t.constraintsOf(i).add(check)
		}
	})
}

// counter returns the counter whose identity is in t.id.
func (t *Topology) counter(key string, terms ...*podspec.Term) (c *Counter, created bool) {
	if c = t.byID[string(t.id)]; c != nil {
		return c, false
	}
	c = t.newCounter(key)
	c.terms, t.byID[string(t.id)] = slices.Clone(terms), c
	if len(terms) > 0 {
		t.selecting.add(terms[0], c)
	}
	return c, true
}

func (t *Topology) newCounter(key string) *Counter {
	c := &Counter{Label: t.index.label(key), Index: len(t.Counters)}
	t.Counters = append(t.Counters, c)
	return c
}

func appendText(id []byte, text string) []byte {
	return append(binary.AppendUvarint(id, uint64(len(text))), text...)
}

func (t *Topology) selects(c *Counter, pod *BoundPod) bool {
	return (c.spread == nil || !pod.terminating) && t.matchesIncoming(c.terms, pod.namespace, pod.labels)
}

// countBoundPods counts the pods where the Cluster has them.
func (t *Topology) countBoundPods(ctx context.Context) error {
	for i, c := range t.selecting.values {
		if i%64 == 63 && ctx.Err() != nil {
			return ctx.Err()
		}
		for _, pod := range t.bound.byLabel().candidates(c.terms[0]) {
			if t.selects(c, pod) {
				t.countBoundPod(c, pod)
			}
		}
	}
	for id, c := range t.owners {
		for _, pod := range t.bound.owners[id] {
			t.countBoundPod(c, pod)
		}
	}
	return nil
}

func (t *Topology) countBoundPod(c *Counter, pod *BoundPod) {
	for _, template := range pod.templates {
		switch {
		case !template.IsSimulated():
			t.count(c, t.Nodes[template.Index-len(t.Simulated)], 1)
		case c.countsOn(template) && c.Label.Domains[template.Index] != NoDomain:
			if c.daemons == nil {
				c.daemons = make([]int32, len(t.Simulated))
			}
			c.daemons[template.Index]++
		}
	}
}

// count leaves a spread's minimum to countNodes.
func (t *Topology) count(c *Counter, n *Node, pods int) {
	if domain := c.Label.DomainAt(n.Candidate()); domain >= 0 && !n.Removed && c.countsOn(n.Template) {
		c.counts.add(domain, pods)
		c.total += pods
	}
}

func (t *Topology) countNodes() {
	for _, c := range t.Counters {
		if c.spread != nil || c.daemons != nil {
			t.onFirstNode = append(t.onFirstNode, c)
		}
		if c.spread != nil && c.Label.IsHost || c.daemons != nil {
			t.onEachNode = append(t.onEachNode, c)
		}
	}
	if len(t.onFirstNode) == 0 {
		return
	}
	for _, n := range t.Nodes {
		if n.Removed {
			continue
		}
		for _, c := range t.countersAffectedBy(n.Template) {
			if c.spread != nil && c.countsOn(n.Template) {
				c.addDomain(c.Label.DomainAt(n.Candidate()), false)
			}
			if daemons := c.daemonsOn(n.Template); daemons > 0 {
				t.count(c, n, daemons)
			}
		}
		t.hasNode.Add(n.Template.Index)
	}
	for _, c := range t.onFirstNode {
		if c.spread != nil {
			c.findMinimum()
		}
	}
}

// countersAffectedBy returns the counters that another node of the template can change.
func (t *Topology) countersAffectedBy(template *Template) []*Counter {
	if t.hasNode.Has(template.Index) {
		return t.onEachNode
	}
	return t.onFirstNode
}

// AddNode adds a node to the Snapshot, and counts it.
func (t *Topology) AddNode(template *Template) *Node {
	n := t.Snapshot.AddNode(template)
	for _, c := range t.countersAffectedBy(template) {
		c.addNode(n.Candidate())
	}
	t.hasNode.Add(template.Index)
	return n
}

// Invalidates reports whether a new node could have kept out a pod that is placed, had the node been there first.
func (t *Topology) Invalidates(template *Template) bool {
	at := t.Next(template)
	return slices.ContainsFunc(t.countersAffectedBy(template), func(c *Counter) bool { return c.invalidatedBy(at) })
}

// NeedsDaemonsOf reports whether a placed pod may need a node of the template even if that stays empty.
func (t *Topology) NeedsDaemonsOf(template *Template) bool {
	return slices.ContainsFunc(t.onEachNode, func(c *Counter) bool { return c.needsDaemonsOf(template) })
}

// CountsDomainsWithoutNodes reports whether a spread has a domain that no node is in.
func (t *Topology) CountsDomainsWithoutNodes() bool {
	return slices.ContainsFunc(t.onFirstNode, func(c *Counter) bool { return c.spread != nil && len(c.spread.withoutNodes) > 0 })
}

// AssumeEmptyDomains makes each spread count on an empty domain, if a node of one of the templates would add one.
func (t *Topology) AssumeEmptyDomains(templates []*Template) {
	for _, c := range t.onFirstNode {
		if c.spread == nil {
			continue
		}
		c.spread.assumeEmptyDomain = slices.ContainsFunc(templates, func(template *Template) bool {
			domain := c.Label.DomainAt(t.Next(template))
			return t.CanAdd(template) && c.countsOn(template) && domain >= 0 && !c.spread.has(domain)
		})
	}
}

// topologyCaveats lists the rules between pods that rest on something unknown.
func (c *Cluster) topologyCaveats(p *Pod) (caveats []podspec.Caveat) {
	isUnknown := func(key string) bool {
		unknown := c.index.label(key).unknown
		return unknown != nil && unknown.Intersects(p.NodeRules.Allowed)
	}
	for i := range p.Spec.Rules {
		rule := &p.Spec.Rules[i]
		if isUnknown(rule.Term.TopologyKey) {
			caveats = append(caveats, unknownLabelCaveat(rule.Path(field.NewPath("spec")).String(), rule.Term.TopologyKey))
		}
		if len(c.namespaces) == 0 && needsNamespaceLabels(rule.Term.NamespaceSelector) {
			caveats = append(caveats, podspec.Caveat{
				Kind: podspec.CaveatUnknownLabel, Field: rule.Path(field.NewPath("spec")).String(),
				Message: "no namespaces were given, so each is taken to have no label but its name",
			})
		}
	}
	c.bound.uncertainAntiAffinity.candidates(p.Spec.Namespace, p.Spec.Labels, func(term *podspec.Term) {
		if !c.matchesExisting(term, p.Spec.Namespace, p.Spec.Labels) || !isUnknown(term.TopologyKey) {
			return
		}
		caveat := unknownLabelCaveat("metadata.labels", term.TopologyKey)
		caveat.Message = "another pod's anti-affinity selects this one, and " + caveat.Message
		if !slices.Contains(caveats, caveat) {
			caveats = append(caveats, caveat)
		}
	})
	return caveats
}

func needsNamespaceLabels(selector *metav1.LabelSelector) bool {
	if selector == nil {
		return false
	}
	for key := range selector.MatchLabels {
		if key != corev1.LabelMetadataName {
			return true
		}
	}
	return slices.ContainsFunc(selector.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool { return r.Key != corev1.LabelMetadataName })
}

// Distinctions returns what the counters tell templates apart by, beside their daemons:
// the labels of their domains, and the sets of templates that count for a spread.
func (t *Topology) Distinctions() (labels []*NodeLabel, sets []bitset.Set) {
	for _, c := range t.Counters {
		if !slices.Contains(labels, c.Label) {
			labels = append(labels, c.Label)
		}
		if c.spread != nil {
			sets = append(sets, c.spread.eligible)
		}
	}
	return labels, sets
}
