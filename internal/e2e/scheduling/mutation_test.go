package scheduling

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// A defect is what a faulty engine might do: solve a world of which it has
// overlooked a part, or spoil a good plan. The audit must name the rule.
type defect struct {
	rule     rule
	features feature
	overlook func(*world)
	spoil    func(*plan)
}

func defects() map[string]defect {
	pools := func(r rule, f feature, edit func(*pool)) defect {
		return defect{rule: r, features: f, overlook: func(w *world) { each(w.Pools, edit) }}
	}
	pods := func(r rule, f feature, edit func(*corev1.PodSpec)) defect {
		return defect{rule: r, features: f, overlook: func(w *world) {
			for _, pod := range w.Pending {
				edit(&pod.Spec)
			}
		}}
	}
	spreads := func(f feature, edit func(*corev1.TopologySpreadConstraint)) defect {
		return pods(ruleSpread, f|withSpread, func(s *corev1.PodSpec) { each(s.TopologySpreadConstraints, edit) })
	}
	antiAffinity := func(f feature, edit func(*corev1.PodAffinityTerm)) defect {
		return pods(ruleAntiAffinity, f|withAntiAffinity, func(s *corev1.PodSpec) { each(antiAffinityTerms(&corev1.Pod{Spec: *s}), edit) })
	}
	withoutTaints := func(effect corev1.TaintEffect) func(*pool) {
		return func(p *pool) {
			p.Taints = slices.DeleteFunc(p.Taints, func(t corev1.Taint) bool { return t.Effect == effect })
		}
	}
	plenty := func(name corev1.ResourceName) func(*pool) {
		return func(p *pool) { p.Allocatable[name] = resource.MustParse("1000") }
	}
	noDaemons := func(w *world) { w.Daemons = nil }
	return map[string]defect{
		"cordons":            pools(ruleCordon, withTaints, func(p *pool) { each(p.Nodes, func(n *existingNode) { n.Cordoned = false }) }),
		"NoExecute taints":   pools(ruleTaint, withTaints, withoutTaints(corev1.TaintEffectNoExecute)),
		"soft taints":        pools(ruleLastResort, withSoftTaints, withoutTaints(corev1.TaintEffectPreferNoSchedule)),
		"CPU":                pools(ruleResources, 0, plenty(corev1.ResourceCPU)),
		"extended resources": pools(ruleResources, withResources, plenty(gpu)),
		"pod slots":          pools(rulePodSlots, 0, plenty(corev1.ResourcePods)),
		"attach limits":      pools(ruleAttachLimit, withVolumes, func(p *pool) { p.AttachLimits = nil }),
		"pool maxima":        pools(rulePoolSize, 0, func(p *pool) { p.Growth = unlimited }),
		"room to grow":       pools(rulePlaceAll, 0, func(p *pool) { p.Growth = 0 }),
		"pool minima":        pools(ruleNodes, 0, func(p *pool) { p.Spare = 0 }),
		"residents' anti-affinity": pools(ruleOthersAntiAffine, withAntiAffinity, func(p *pool) {
			each(p.Nodes, func(n *existingNode) { each(n.Pods, func(pod **corev1.Pod) { (*pod).Spec.Affinity = nil }) })
		}),

		"daemons' requests": {rule: ruleResources, features: withDaemons, overlook: noDaemons},
		"daemons' slots":    {rule: rulePodSlots, features: withDaemons, overlook: noDaemons},
		"daemons' ports":    {rule: ruleHostPort, features: withDaemons | withPorts, overlook: noDaemons},

		"nodeSelector":  pods(ruleNodeAffinity, withSelectors, func(s *corev1.PodSpec) { s.NodeSelector = nil }),
		"node affinity": pods(ruleNodeAffinity, withSelectors, func(s *corev1.PodSpec) { s.Affinity = nil }),
		"pod affinity":  pods(ruleAffinity, withAffinity, func(s *corev1.PodSpec) { s.Affinity = nil }),
		"anti-affinity": pods(ruleAntiAffinity, withAntiAffinity, func(s *corev1.PodSpec) { s.Affinity = nil }),
		"overhead":      pods(ruleResources, withResources, func(s *corev1.PodSpec) { s.RuntimeClassName = nil }),
		"priority":      pods(rulePriority, withPriorities, func(s *corev1.PodSpec) { s.PriorityClassName = "" }),
		"sidecars' ports": pods(ruleHostPort, withPorts, func(s *corev1.PodSpec) {
			each(s.InitContainers, func(c *corev1.Container) { c.Ports = nil })
		}),

		"maxSkew":            spreads(0, func(c *corev1.TopologySpreadConstraint) { c.MaxSkew++ }),
		"minDomains":         spreads(0, func(c *corev1.TopologySpreadConstraint) { c.MinDomains = nil }),
		"matchLabelKeys":     spreads(0, func(c *corev1.TopologySpreadConstraint) { c.MatchLabelKeys = nil }),
		"nodeAffinityPolicy": spreads(withSelectors, func(c *corev1.TopologySpreadConstraint) { c.NodeAffinityPolicy = nil }),
		"nodeTaintsPolicy": spreads(withTaints, func(c *corev1.TopologySpreadConstraint) {
			c.NodeTaintsPolicy = new(corev1.NodeInclusionPolicyHonor)
		}),
		"namespaceSelector": antiAffinity(withNamespaces, func(t *corev1.PodAffinityTerm) { t.NamespaceSelector = nil }),

		"a pod is lost":         {rule: rulePlaceAll, spoil: func(p *plan) { p.Bindings = p.Bindings[:len(p.Bindings)-1] }},
		"a pod is placed twice": {rule: ruleOnce, spoil: func(p *plan) { p.Bindings = append(p.Bindings, p.Bindings[0]) }},
		"a node is lost":        {rule: ruleNodes, spoil: func(p *plan) { p.Nodes = p.Nodes[:len(p.Nodes)-1] }},
		"the order is reversed": {rule: ruleSpread, features: withSpread, spoil: func(p *plan) { slices.Reverse(p.Bindings) }},
	}
}

func TestAuditCatchesDefects(t *testing.T) {
	const tries = 2000
	for name, d := range defects() {
		t.Run(name, func(t *testing.T) {
			worlds := batches(d.features, 1)
			for seed := range tries {
				w := worlds.Example(seed)
				seen := w.clone()
				if d.overlook != nil {
					d.overlook(seen)
				}
				p, err := solve(t.Context(), seen)
				must(t, err)
				if d.spoil != nil && len(p.Bindings) > 0 {
					d.spoil(&p)
				}
				a := newAuditor(w)
				if v := a.audit(p); v != nil && v.rule == d.rule {
					// The defect is to blame only if the same world passes without it.
					must(t, checkBatch(t.Context(), w))
					t.Logf("world %d: %v", seed, v)
					return
				}
			}
			t.Errorf("no breach of %q in %d worlds", d.rule, tries)
		})
	}
}
