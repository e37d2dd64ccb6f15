package filter

import (
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/scheduling/internal/bitset"
)

// A templateIndex finds the templates that have a label, a name or a taint.
type templateIndex struct {
	templates []*Template
	pools     []*Pool
	every     bitset.Set
	names     map[string]int
	taints    []taintedTemplates

	// labels has the keys that were asked about. Instance types have many that no pod names.
	labels map[string]*NodeLabel
	mutex  sync.RWMutex
}

type taintedTemplates struct {
	taint corev1.Taint
	members
}

// members are some templates: as a set if that is smaller than their list.
type members struct {
	list []int32
	set  bitset.Set
}

func (m *members) add(i, templates int) {
	if m.set != nil {
		m.set.Add(i)
		return
	}
	m.list = append(m.list, int32(i))
	if len(m.list) > templates/32 {
		set := bitset.New(templates)
		m.addTo(set)
		m.list, m.set = nil, set
	}
}

func (m *members) addTo(set bitset.Set) {
	if m.set != nil {
		set.Or(m.set)
	}
	for _, i := range m.list {
		set.Add(int(i))
	}
}

func (x *templateIndex) init(c *Cluster) {
	x.templates, x.pools, x.every = c.Templates, c.Pools, bitset.New(len(c.Templates))
	x.names, x.labels = make(map[string]int, len(c.Templates)-len(c.Simulated)), map[string]*NodeLabel{}
	places := map[corev1.Taint]int{}
	for i, t := range c.Templates {
		x.every.Add(i)
		if !t.IsSimulated() {
			x.names[t.Object.Name] = i
		}
		for _, taint := range t.Taints {
			taint.TimeAdded = nil
			place, known := places[taint]
			if !known {
				place = len(x.taints)
				places[taint], x.taints = place, append(x.taints, taintedTemplates{taint: taint})
			}
			x.taints[place].add(i, len(c.Templates))
		}
	}
}

func (x *templateIndex) none() bitset.Set { return make(bitset.Set, len(x.every)) }

// complement overwrites the set.
func (x *templateIndex) complement(set bitset.Set) bitset.Set {
	for i := range set {
		set[i] = x.every[i] &^ set[i]
	}
	return set
}

// Values of NodeLabel.Domains that are not domains.
const (
	NoDomain      = -1 // the template lacks the label
	UnknownDomain = -2 // the pool cannot know the label
	ownDomain     = -3 // each node of the template is a domain
)

// A NodeLabel has the values of one label key. As topology domains, they are numbered in their order.
type NodeLabel struct {
	Key    string
	IsHost bool
	// Domains is indexed by template.
	Domains []int32

	values    []string
	templates []members // by domain
	// present are the templates that have the label. unknown may have it, and is nil for none.
	present, unknown bitset.Set
}

func (x *templateIndex) label(key string) *NodeLabel {
	x.mutex.RLock()
	l := x.labels[key]
	x.mutex.RUnlock()
	if l != nil {
		return l
	}
	x.mutex.Lock()
	defer x.mutex.Unlock()
	if x.labels[key] == nil {
		key = strings.Clone(key) // it may be part of a class key
		x.labels[key] = x.newLabel(key)
	}
	return x.labels[key]
}

func (x *templateIndex) newLabel(key string) *NodeLabel {
	l := &NodeLabel{Key: key, IsHost: key == corev1.LabelHostname, Domains: make([]int32, len(x.templates)), present: x.none()}
	byValue := map[string][]int{}
	for i, t := range x.templates {
		value, ok := t.Label(key)
		switch {
		case ok:
			byValue[value] = append(byValue[value], i)
			l.present.Add(i)
		case l.IsHost && t.IsSimulated():
			l.Domains[i] = ownDomain
			l.present.Add(i)
		case (t.IsSimulated() || t.starting) && t.Pool.cannotKnow(key):
			if l.unknown == nil {
				l.unknown = x.none()
			}
			l.Domains[i] = UnknownDomain
			l.unknown.Add(i)
		default:
			l.Domains[i] = NoDomain
		}
	}
	l.values, l.templates = slices.Sorted(maps.Keys(byValue)), make([]members, len(byValue))
	for domain, value := range l.values {
		for _, i := range byValue[value] {
			l.Domains[i] = int32(domain)
			l.templates[domain].add(i, len(x.templates))
		}
	}
	return l
}

func (p *Pool) cannotKnow(key string) bool {
	return slices.ContainsFunc(p.UnknownLabels, func(pattern string) bool {
		prefix, isPrefix := strings.CutSuffix(pattern, "*")
		return pattern == key || isPrefix && strings.HasPrefix(key, prefix)
	})
}

// DomainAt returns the domain of a candidate. Simulated hosts are numbered after the label's values.
func (l *NodeLabel) DomainAt(at Candidate) int {
	domain := int(l.Domains[at.Template.Index])
	if domain == ownDomain {
		return len(l.values) + at.Node
	}
	return domain
}
