package simulate

import (
	"maps"
	"math"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/internal/nodepool"
)

// An askedLabel is how the rules of pods and volumes use one node label.
type askedLabel struct {
	// values are those that a rule names, or that lie next to its bound.
	values sets.Set[string]
	// isDomain is set for a topology key, and compared for one that Gt or Lt is used on.
	isDomain, compared bool
}

type askedLabels map[string]*askedLabel

// askedLabels is by stable key. It is built when it is first needed.
func (m *Model) askedLabels() askedLabels {
	if m.asked != nil {
		return m.asked
	}
	m.asked = askedLabels{}
	for _, w := range slices.Concat(m.Workloads, m.Daemons) {
		m.asked.addPod(&w.Pod.Spec)
	}
	for _, pods := range m.set.Bound {
		for _, pod := range pods {
			m.asked.addPod(&pod.Spec)
		}
	}
	for _, listed := range m.set.Pods { // admission may have given it rules that its template lacks
		m.asked.addPod(&listed.Spec)
	}
	cluster := &m.set.Cluster
	for _, class := range cluster.RuntimeClasses {
		if class.Scheduling != nil {
			m.asked.addPod(&corev1.PodSpec{NodeSelector: class.Scheduling.NodeSelector})
		}
	}
	for _, volume := range cluster.PersistentVolumes {
		m.asked.addTerms(corev1.NodeSelectorTerm{MatchExpressions: requirementsOf(volume)})
		for key, value := range volume.Labels {
			if key = nodepool.StableKey(key); key == corev1.LabelTopologyZone || key == corev1.LabelTopologyRegion {
				m.asked.add(key, value)
			}
		}
	}
	for _, class := range cluster.StorageClasses {
		for _, term := range class.AllowedTopologies {
			for _, r := range term.MatchLabelExpressions {
				m.asked.add(r.Key, r.Values...)
			}
		}
	}
	return m.asked
}

// AskedKeys returns, sorted, the stable keys of the node labels that some rule asks about.
func (m *Model) AskedKeys() []string { return slices.Sorted(maps.Keys(m.askedLabels())) }

func (a askedLabels) add(key string, values ...string) *askedLabel {
	key = nodepool.StableKey(key)
	if a[key] == nil {
		a[key] = &askedLabel{values: sets.New[string]()}
	}
	a[key].values.Insert(values...)
	return a[key]
}

func (a askedLabels) addPod(spec *corev1.PodSpec) {
	for key, value := range spec.NodeSelector {
		a.add(key, value)
	}
	visitRules(spec, func(term corev1.NodeSelectorTerm) { a.addTerms(term) }, func(key string) { a.add(key).isDomain = true })
}

func (a askedLabels) addTerms(terms ...corev1.NodeSelectorTerm) {
	for _, term := range terms {
		for _, r := range term.MatchExpressions {
			if r.Operator != corev1.NodeSelectorOpGt && r.Operator != corev1.NodeSelectorOpLt || len(r.Values) != 1 {
				a.add(r.Key, r.Values...)
				continue
			}
			bound, _ := strconv.Atoi(r.Values[0]) // any other value matches nothing
			if r.Operator == corev1.NodeSelectorOpGt {
				bound++
			} else {
				bound = max(bound-1, 0)
			}
			a.add(r.Key, strconv.Itoa(bound)).compared = true
		}
	}
}

// choices returns a few values of an open label, enough to meet every rule that any of its values could. known is
// false if the values depend on what the cloud offers, and the pool excludes none that a rule names.
func (a *askedLabel) choices(open nodepool.OpenLabel) (values []string, known bool) {
	if open.Finite && (a.isDomain || a.compared) {
		return open.Listed, true
	}
	values = slices.DeleteFunc(sets.List(a.values), func(value string) bool { return !open.Has(value) })
	if !open.Finite && (open.OfCloud || a.isDomain) && len(values) == len(a.values) {
		return nil, false
	}
	// One value stands for all that no rule names, or a few where pods spread over them.
	others := 1
	if a.isDomain {
		others = 3
	}
	switch {
	case open.Finite:
		unnamed := slices.DeleteFunc(slices.Clone(open.Listed), a.values.Has)
		values = append(values, unnamed[:min(len(unnamed), others)]...)
	case open.Bounded:
		values = append(values, a.integers(open.Values, 0, 1, others)...)
	default:
		for i := range others {
			values = append(values, "other-"+strconv.Itoa(i+1))
		}
	}
	for named := range a.values {
		if n, err := strconv.Atoi(named); a.compared && err == nil {
			values = slices.Concat(values, a.integers(open.Values, n, 1, 1), a.integers(open.Values, n, -1, 1))
		}
	}
	return nodepool.Only(values...).Listed, true
}

// integers counts up or down from a number, and returns the first few that a set has and no rule names.
func (a *askedLabel) integers(set nodepool.Values, from, step, few int) (found []string) {
	least, most := 0, math.MaxInt
	if set.Bounded {
		least, most = max(set.Min, 0), set.Max
	}
	// Counting up past the largest integer gives a negative one.
	for n := min(max(from, least), most); least <= n && n <= most && len(found) < few; n += step {
		if value := strconv.Itoa(n); set.Has(value) && !a.values.Has(value) {
			found = append(found, value)
		}
	}
	return found
}

// requestedResources returns what the model's pods ask for besides CPU and memory.
func (m *Model) requestedResources() sets.Set[corev1.ResourceName] {
	if m.requested == nil {
		m.requested = sets.New[corev1.ResourceName]()
		for _, w := range slices.Concat(m.Workloads, m.Daemons) {
			m.requested.Insert(requested(w.Pod)...)
		}
	}
	return m.requested
}
