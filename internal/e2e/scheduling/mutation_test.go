package scheduling

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodekit/nodekit/internal/schedcheck"
	"github.com/nodekit/nodekit/internal/schedgen"
	"github.com/nodekit/nodekit/scheduling"
)

// A defect imitates a faulty engine: editInput removes a part of the scenario before Solve,
// or editResult breaks the plan after it. The audit must name the rule.
type defect struct {
	rule       schedcheck.Rule
	features   schedgen.Feature
	editInput  func(*schedgen.Scenario)
	editResult func(*schedcheck.Plan)
}

func defects() map[string]defect {
	pools := func(r schedcheck.Rule, f schedgen.Feature, edit func(*schedgen.Pool)) defect {
		return defect{rule: r, features: f, editInput: func(sc *schedgen.Scenario) { each(sc.Pools, edit) }}
	}
	pods := func(r schedcheck.Rule, f schedgen.Feature, edit func(*corev1.PodSpec)) defect {
		return defect{rule: r, features: f, editInput: func(sc *schedgen.Scenario) {
			for _, pod := range sc.Pending {
				edit(&pod.Spec)
			}
		}}
	}
	spreads := func(f schedgen.Feature, edit func(*corev1.TopologySpreadConstraint)) defect {
		return pods(schedcheck.RuleSpread, f|schedgen.WithSpread, func(s *corev1.PodSpec) { each(s.TopologySpreadConstraints, edit) })
	}
	antiAffinity := func(f schedgen.Feature, edit func(*corev1.PodAffinityTerm)) defect {
		return pods(schedcheck.RuleAntiAffinity, f|schedgen.WithAntiAffinity, func(s *corev1.PodSpec) { each(schedcheck.AntiAffinityTerms(&corev1.Pod{Spec: *s}), edit) })
	}
	withoutTaints := func(effect corev1.TaintEffect) func(*schedgen.Pool) {
		return func(p *schedgen.Pool) {
			p.Taints = slices.DeleteFunc(p.Taints, func(t corev1.Taint) bool { return t.Effect == effect })
		}
	}
	plenty := func(name corev1.ResourceName) func(*schedgen.Pool) {
		return func(p *schedgen.Pool) {
			if p.Types == nil {
				p.Allocatable[name] = resource.MustParse("1000")
			}
		}
	}
	noDaemons := func(sc *schedgen.Scenario) { sc.Daemons = nil }
	return map[string]defect{
		"cordons":            pools(schedcheck.RuleCordon, schedgen.WithTaints, func(p *schedgen.Pool) { each(p.Nodes, func(n *schedgen.Node) { n.Cordoned = false }) }),
		"NoExecute taints":   pools(schedcheck.RuleTaint, schedgen.WithTaints, withoutTaints(corev1.TaintEffectNoExecute)),
		"soft taints":        pools(schedcheck.RuleLastResort, schedgen.WithSoftTaints, withoutTaints(corev1.TaintEffectPreferNoSchedule)),
		"CPU":                pools(schedcheck.RuleResources, 0, plenty(corev1.ResourceCPU)),
		"extended resources": pools(schedcheck.RuleResources, schedgen.WithResources, plenty(schedgen.GPU)),
		"pod slots":          pools(schedcheck.RulePodSlots, 0, plenty(corev1.ResourcePods)),
		"attach limits":      pools(schedcheck.RuleAttachLimit, schedgen.WithVolumes, func(p *schedgen.Pool) { p.AttachLimits = nil }),
		"pool maxima":        pools(schedcheck.RulePoolSize, 0, func(p *schedgen.Pool) { p.Growth = schedgen.Unlimited }),
		"room to grow":       pools(schedcheck.RulePlaceAll, 0, func(p *schedgen.Pool) { p.Growth = 0 }),
		"pool minima":        pools(schedcheck.RuleNodes, 0, func(p *schedgen.Pool) { p.Spare = 0 }),
		"pool limits":        pools(schedcheck.RuleLimits, schedgen.WithTypes, func(p *schedgen.Pool) { p.Limits = nil }),
		"prices": pools(schedcheck.RuleCheapest, schedgen.WithTypes, func(p *schedgen.Pool) {
			each(p.Types, func(t *scheduling.InstanceType) { t.Price = 1 / t.Price })
		}),
		"volume topology": pods(schedcheck.RuleVolumeTopology, schedgen.WithVolumeTopology, func(s *corev1.PodSpec) { s.Volumes = nil }),
		"a wrong cost":    {rule: schedcheck.RuleCost, features: schedgen.WithTypes, editResult: func(p *schedcheck.Plan) { p.Cost++ }},
		"bound pods' anti-affinity": pools(schedcheck.RuleExistingAntiAffinity, schedgen.WithAntiAffinity, func(p *schedgen.Pool) {
			each(p.Nodes, func(n *schedgen.Node) { each(n.Pods, func(pod **corev1.Pod) { (*pod).Spec.Affinity = nil }) })
		}),

		"daemons' requests": {rule: schedcheck.RuleResources, features: schedgen.WithDaemons, editInput: noDaemons},
		"daemons' slots":    {rule: schedcheck.RulePodSlots, features: schedgen.WithDaemons, editInput: noDaemons},
		"daemons' ports":    {rule: schedcheck.RuleHostPort, features: schedgen.WithDaemons | schedgen.WithPorts, editInput: noDaemons},

		"nodeSelector":  pods(schedcheck.RuleNodeAffinity, schedgen.WithSelectors, func(s *corev1.PodSpec) { s.NodeSelector = nil }),
		"node affinity": pods(schedcheck.RuleNodeAffinity, schedgen.WithSelectors, func(s *corev1.PodSpec) { s.Affinity = nil }),
		"pod affinity":  pods(schedcheck.RuleAffinity, schedgen.WithAffinity, func(s *corev1.PodSpec) { s.Affinity = nil }),
		"anti-affinity": pods(schedcheck.RuleAntiAffinity, schedgen.WithAntiAffinity, func(s *corev1.PodSpec) { s.Affinity = nil }),
		"overhead":      pods(schedcheck.RuleResources, schedgen.WithResources, func(s *corev1.PodSpec) { s.RuntimeClassName = nil }),
		"priority":      pods(schedcheck.RulePriority, schedgen.WithPriorities, func(s *corev1.PodSpec) { s.PriorityClassName = "" }),
		"sidecars' ports": pods(schedcheck.RuleHostPort, schedgen.WithPorts, func(s *corev1.PodSpec) {
			each(s.InitContainers, func(c *corev1.Container) { c.Ports = nil })
		}),

		"maxSkew":            spreads(0, func(c *corev1.TopologySpreadConstraint) { c.MaxSkew++ }),
		"minDomains":         spreads(0, func(c *corev1.TopologySpreadConstraint) { c.MinDomains = nil }),
		"matchLabelKeys":     spreads(0, func(c *corev1.TopologySpreadConstraint) { c.MatchLabelKeys = nil }),
		"nodeAffinityPolicy": spreads(schedgen.WithSelectors, func(c *corev1.TopologySpreadConstraint) { c.NodeAffinityPolicy = nil }),
		"nodeTaintsPolicy": spreads(schedgen.WithTaints, func(c *corev1.TopologySpreadConstraint) {
			c.NodeTaintsPolicy = new(corev1.NodeInclusionPolicyHonor)
		}),
		"namespaceSelector": antiAffinity(schedgen.WithNamespaces, func(t *corev1.PodAffinityTerm) { t.NamespaceSelector = nil }),

		"a pod is lost":         {rule: schedcheck.RulePlaceAll, editResult: func(p *schedcheck.Plan) { p.Bindings = p.Bindings[:len(p.Bindings)-1] }},
		"a pod is placed twice": {rule: schedcheck.RuleOnce, editResult: func(p *schedcheck.Plan) { p.Bindings = append(p.Bindings, p.Bindings[0]) }},
		"a node is lost":        {rule: schedcheck.RuleNodes, editResult: func(p *schedcheck.Plan) { p.Nodes = p.Nodes[:len(p.Nodes)-1] }},
		"the order is reversed": {rule: schedcheck.RuleSpread, features: schedgen.WithSpread, editResult: func(p *schedcheck.Plan) { slices.Reverse(p.Bindings) }},
	}
}

func TestAuditCatchesDefects(t *testing.T) {
	const tries = 2000
	for name, d := range defects() {
		t.Run(name, func(t *testing.T) {
			scenarios := schedgen.Batches(d.features, 1)
			for seed := range tries {
				sc := scenarios.Example(seed)
				seen := sc.Clone()
				if d.editInput != nil {
					d.editInput(seen)
				}
				p, err := solve(t.Context(), seen)
				must(t, err)
				if d.editResult != nil && len(p.Bindings) > 0 {
					d.editResult(&p.Plan)
				}
				a := newAuditor(sc)
				if v := a.Audit(p.Plan); v != nil && v.Rule == d.rule {
					// The defect is to blame only if the same scenario passes without it.
					must(t, checkBatch(t.Context(), sc))
					t.Logf("scenario %d: %v", seed, v)
					return
				}
			}
			t.Errorf("no violation of %q in %d scenarios", d.rule, tries)
		})
	}
}
