package scheduling

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Reason says which hard rule keeps a pod out. Where several do, it is the
// first in the order below, except that the rules between pods come in the
// pod's own order with affinity last. Later releases may add reasons.
type Reason string

const (
	// ReasonNodeName is a pod whose spec.nodeName names another node.
	ReasonNodeName Reason = "node-name"
	// ReasonUnschedulable is a cordoned node.
	ReasonUnschedulable Reason = "unschedulable"
	// ReasonNodeSelector is a spec.nodeSelector that does not match.
	ReasonNodeSelector Reason = "node-selector"
	// ReasonNodeAffinity is a required node affinity with no matching term.
	ReasonNodeAffinity Reason = "node-affinity"
	// ReasonTaint is a NoSchedule or NoExecute taint that is not tolerated.
	ReasonTaint Reason = "taint"
	// ReasonResources is too little of a resource, or no pod slot.
	ReasonResources Reason = "resources"
	// ReasonVolumeLimit is a CSI driver's attach limit.
	ReasonVolumeLimit Reason = "volume-limit"
	// ReasonHostPort is a host port that is in use.
	ReasonHostPort Reason = "host-port"
	// ReasonTopologySpread is a DoNotSchedule spread constraint.
	ReasonTopologySpread Reason = "topology-spread"
	// ReasonPodAntiAffinity is a required anti-affinity, of this pod or of one that is there.
	ReasonPodAntiAffinity Reason = "pod-anti-affinity"
	// ReasonPodAffinity is a required pod affinity. Every other rule is met.
	ReasonPodAffinity Reason = "pod-affinity"
	// ReasonPoolFull is a pool where a new node would take the pod, but that
	// may not grow. Only a [Solution] gives it.
	ReasonPoolFull Reason = "pool-full"
)

// Rejection says why a pool or a node cannot take a pod.
type Rejection struct {
	// Pool is empty for a node that is in none, and Node is empty for a pool.
	Pool, Node string
	Reason     Reason

	cause *cause
}

// A cause holds what a message is made from, so that it is formatted only on demand.
type cause struct {
	index *siteIndex
	class *class
	at    spot
	left  *vacancy
	check *check
	// For a full pool: its size, and why one of its nodes is of no use.
	size    int
	example *Rejection
}

// reject returns why the spot cannot take a pod of the class, and sets the cause; or it returns "".
func (c *cause) reject(t *ties) Reason {
	rules, at, d := c.class.nodeRules, c.at.site, c.class.demand
	switch {
	case rules.allowed.has(at.index):
	case rules.nodeName != "" && rules.nodeName != at.nodeName():
		return ReasonNodeName
	case c.index.cordoned.has(at.index) && !rules.toleratesCordon():
		return ReasonUnschedulable
	case rules.selected.has(at.index):
		return ReasonTaint
	case rules.required == nil || !rules.selectorMet.has(at.index):
		return ReasonNodeSelector
	default:
		return ReasonNodeAffinity
	}
	if !c.left.holds(d) {
		switch {
		case c.left.pods <= 0 || !c.left.holdsSize(d.cpu, d.memory) ||
			slices.ContainsFunc(d.other, func(n need) bool { return n.resource != "" && n.value > c.left.other[n.dimension] }):
			return ReasonResources
		case !c.left.holdsOther(d.other) || c.left.overAttached(d) >= 0:
			return ReasonVolumeLimit
		}
		return ReasonHostPort
	}
	if c.check = t.broken(c.at); c.check == nil {
		return ""
	}
	return [...]Reason{affinity: ReasonPodAffinity, antiAffinity: ReasonPodAntiAffinity, repelled: ReasonPodAntiAffinity, spread: ReasonTopologySpread}[c.check.kind]
}

func (c *cause) rejection(reason Reason) Rejection {
	return Rejection{c.at.site.poolName(), c.at.site.nodeName(), reason, c}
}

// String returns the message.
func (r Rejection) String() string { return r.Message() }

// Message returns a sentence with the name of the pool or node and the
// figures, such as "node a has 500m of 4 cpu free, and the pod needs 2".
func (r Rejection) Message() string {
	subject := "pool " + r.Pool
	if r.Node != "" {
		subject = "node " + r.Node
	}
	if r.cause == nil {
		return fmt.Sprintf("%s is rejected: %s", subject, r.Reason)
	}
	return subject + " " + r.cause.describe(r.Reason)
}

func (c *cause) describe(reason Reason) string {
	rules, at := c.class.nodeRules, c.at.site
	switch reason {
	case ReasonNodeName:
		return "is not the node " + rules.nodeName + " that the pod names"
	case ReasonUnschedulable:
		return "is cordoned"
	case ReasonNodeSelector:
		var clauses []string
		for _, l := range rules.selector {
			if c.fails(l.key, corev1.NodeSelectorOpIn, []string{l.value}) {
				clauses = append(clauses, fmt.Sprintf("%s=%s (it has %s)", l.key, l.value, c.labelOf(l.key)))
			}
		}
		return "does not match the node selector " + strings.Join(clauses, " and ")
	case ReasonNodeAffinity:
		var clauses []string
		for i := range rules.required.NodeSelectorTerms {
			clauses = append(clauses, c.describeTerm(&rules.required.NodeSelectorTerms[i]))
		}
		return "does not match the required node affinity: " + strings.Join(clauses, ", or ")
	case ReasonTaint:
		var taints []string
		for _, taint := range rules.untolerated(at, false) {
			taints = append(taints, taint.ToString())
		}
		return fmt.Sprintf("has the %s %s, which the pod does not tolerate", plural(len(taints), "taint"), strings.Join(taints, " and "))
	case ReasonResources:
		return c.describeResources()
	case ReasonVolumeLimit:
		return c.describeVolumes()
	case ReasonHostPort:
		p := c.class.ports[c.left.portInUse(c.class.demand)]
		return fmt.Sprintf("has the host port %d/%s in use", p.port, p.protocol)
	case ReasonPoolFull:
		if c.size < at.limit {
			return "cannot add a node without breaking a spread or affinity rule of a pod that is placed"
		}
		text := fmt.Sprintf("is at its maximum of %d %s", at.limit, plural(at.limit, "node"))
		if c.example != nil {
			text += ", and none can take the pod: " + c.example.Message()
		}
		return text
	}
	return c.describeCheck()
}

func (c *cause) fails(key string, op corev1.NodeSelectorOperator, values []string) bool {
	m := c.index.newMatch()
	c.index.narrow(m, key, op, values, "", new([]doubt))
	return !m.possible.has(c.at.site.index)
}

func (c *cause) labelOf(key string) string {
	if value, ok := c.at.site.labels[key]; ok {
		return key + "=" + value
	}
	if key == corev1.LabelHostname && c.at.site.isPool() {
		return "a new hostname for each node"
	}
	return "no such label"
}

func (c *cause) describeTerm(term *corev1.NodeSelectorTerm) string {
	if !comparesNumbers(term) {
		return "a term whose Gt or Lt value is not a number, which matches nothing"
	}
	for _, r := range term.MatchExpressions {
		if c.fails(r.Key, r.Operator, r.Values) {
			text := r.Key + " " + string(r.Operator)
			if len(r.Values) > 0 {
				text += " [" + strings.Join(r.Values, ", ") + "]"
			}
			return text + " (it has " + c.labelOf(r.Key) + ")"
		}
	}
	for _, r := range term.MatchFields {
		if !c.index.matchName(&r).has(c.at.site.index) {
			return fmt.Sprintf("%s %s [%s]", r.Key, r.Operator, r.Values[0])
		}
	}
	return "an empty term, which matches nothing"
}

func (c *cause) describeResources() string {
	d, size := c.class.demand, &c.at.site.allocatable
	var clauses []string
	add := func(name corev1.ResourceName, needed, left, whole int64) {
		switch {
		case needed <= max(left, 0):
		case whole == 0:
			clauses = append(clauses, fmt.Sprintf("no %s, and the pod needs %s", name, formatUnits(name, needed)))
		case left == whole:
			clauses = append(clauses, fmt.Sprintf("%s %s, and the pod needs %s", formatUnits(name, whole), name, formatUnits(name, needed)))
		default:
			clauses = append(clauses, fmt.Sprintf("%s of %s %s free, and the pod needs %s",
				formatUnits(name, max(left, 0)), formatUnits(name, whole), name, formatUnits(name, needed)))
		}
	}
	add(corev1.ResourceCPU, d.cpu, c.left.cpu, size.cpu)
	add(corev1.ResourceMemory, d.memory, c.left.memory, size.memory)
	for _, n := range d.other {
		if n.resource != "" {
			add(n.resource, n.value, c.left.other[n.dimension], size.other[n.dimension])
		}
	}
	if c.left.pods <= 0 {
		clauses = append(clauses, fmt.Sprintf("0 of %d pod slots free", size.pods))
	}
	verb := "has "
	if c.at.unborn {
		verb = "has nodes with "
	}
	return verb + strings.Join(clauses, "; ")
}

func (c *cause) describeVolumes() string {
	d := c.class.demand
	var driver string
	var dimension int
	if i := c.left.overAttached(d); i >= 0 {
		driver, dimension = d.shared[i].driver, d.shared[i].dimension
	} else {
		n := d.other[slices.IndexFunc(d.other, func(n need) bool { return n.value > c.left.other[n.dimension] })]
		driver, dimension = n.driver, n.dimension
	}
	return fmt.Sprintf("has %d of %d attachments of %s free, and the pod needs %d",
		max(c.left.other[dimension], 0), c.at.site.allocatable.other[dimension], driver, c.left.newAttachments(d, dimension))
}

func (c *cause) describeCheck() string {
	check := c.check
	key := check.counter.key
	domain := key.domainAt(c.at)
	if domain == noDomain {
		rule := "pod affinity"
		if check.kind == spread {
			rule = "spread constraint"
		}
		return fmt.Sprintf("has no label %s, which the pod's %s needs", key.name, rule)
	}
	where := "on the node"
	if !key.isHost {
		where = "in " + c.labelOf(key.name)
	}
	count := check.counter.counts.get(domain)
	if c.at.unborn {
		count += check.counter.daemonsAt(c.at.site)
	}
	selector := metav1.FormatLabelSelector(check.term.selector)
	if check.term.selectsEverything() {
		selector = "any labels"
	}
	switch check.kind {
	case spread:
		return fmt.Sprintf("would have %d %s with %s %s against %d in the emptiest domain, and maxSkew is %d",
			count+check.self, plural(count+check.self, "pod"), selector, where, check.floor(c.at, domain, count), check.maxSkew)
	case antiAffinity:
		return fmt.Sprintf("has %d %s with %s %s, which the pod's anti-affinity forbids", count, plural(count, "pod"), selector, where)
	case repelled:
		return fmt.Sprintf("has %d %s %s whose anti-affinity forbids pods with %s", count, plural(count, "pod"), where, selector)
	}
	if len(check.series) > 1 {
		return fmt.Sprintf("has no pod %s that matches all %d terms of the pod's affinity", where, len(check.series))
	}
	return fmt.Sprintf("has no pod with %s %s, which the pod's affinity needs", selector, where)
}

func plural(n int, noun string) string {
	if n == 1 {
		return noun
	}
	return noun + "s"
}
