package scheduling

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"unicode"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/internal/schedcheck"
	"github.com/nodekit/nodekit/internal/schedgen"
)

// An edgeCase is a detail that an engine could ignore. Its function removes the detail from a pending
// or a bound pod, after admission. The generator reaches the case if that changes a verdict.
type edgeCase struct {
	name    string
	pending func(pod, template *corev1.Pod)
	bound   func(pod *corev1.Pod)
}

func edgeCases() []edgeCase {
	spreads := func(name string, edit func(*corev1.TopologySpreadConstraint)) edgeCase {
		return edgeCase{name: name, pending: func(pod, _ *corev1.Pod) { each(pod.Spec.TopologySpreadConstraints, edit) }}
	}
	terms := func(name string, edit func(*corev1.PodAffinityTerm)) edgeCase {
		return edgeCase{name: name, pending: func(pod, _ *corev1.Pod) {
			each(schedcheck.AffinityTerms(pod), edit)
			each(schedcheck.AntiAffinityTerms(pod), edit)
		}}
	}
	ports := func(name string, edit func(*corev1.ContainerPort)) edgeCase {
		return edgeCase{name: name, pending: func(pod, _ *corev1.Pod) {
			each(pod.Spec.Containers, func(c *corev1.Container) { each(c.Ports, edit) })
		}}
	}
	nodeTerms := func(name string, edit func([]corev1.NodeSelectorTerm) []corev1.NodeSelectorTerm) edgeCase {
		return edgeCase{name: name, pending: func(pod, _ *corev1.Pod) {
			if a := pod.Spec.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
				required := a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
				required.NodeSelectorTerms = edit(required.NodeSelectorTerms)
			}
		}}
	}
	swapped := strings.NewReplacer("-0", "-1", "-1", "-0")
	list := []edgeCase{
		{name: "default tolerations", pending: func(pod, template *corev1.Pod) { pod.Spec.Tolerations = template.Spec.Tolerations }},
		{name: "toleration's effect", pending: func(pod, _ *corev1.Pod) {
			each(pod.Spec.Tolerations, func(t *corev1.Toleration) { t.Effect = "" })
		}},
		{name: "toleration's value", pending: func(pod, _ *corev1.Pod) {
			each(pod.Spec.Tolerations, func(t *corev1.Toleration) { t.Operator = corev1.TolerationOpExists })
		}},
		{name: "toleration without a key", pending: func(pod, _ *corev1.Pod) {
			pod.Spec.Tolerations = slices.DeleteFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.Key == "" })
		}},
		{name: "nodeSelector", pending: func(pod, _ *corev1.Pod) { pod.Spec.NodeSelector = nil }},
		nodeTerms("second OR term", func(terms []corev1.NodeSelectorTerm) []corev1.NodeSelectorTerm { return terms[:1] }),
		nodeTerms("matchFields", func(terms []corev1.NodeSelectorTerm) []corev1.NodeSelectorTerm {
			each(terms, func(t *corev1.NodeSelectorTerm) { t.MatchFields = nil })
			return terms
		}),
		{name: "requests from limits", pending: func(pod, template *corev1.Pod) {
			pod.Spec.Containers[0].Resources = template.Spec.Containers[0].Resources
		}},
		{name: "init containers", pending: func(pod, _ *corev1.Pod) {
			pod.Spec.InitContainers = slices.DeleteFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return c.RestartPolicy == nil })
		}},
		{name: "sidecars' requests", pending: func(pod, _ *corev1.Pod) {
			each(pod.Spec.InitContainers, func(c *corev1.Container) {
				if c.RestartPolicy != nil {
					c.Resources.Requests = nil
				}
			})
		}},
		{name: "overhead", pending: func(pod, _ *corev1.Pod) { pod.Spec.Overhead = nil }},
		{name: "pod-level requests", pending: func(pod, _ *corev1.Pod) { pod.Spec.Resources = nil }},
		{name: "pod-level limits", pending: func(pod, template *corev1.Pod) { pod.Spec.Resources = template.Spec.Resources }},
		{name: "extended resource", pending: func(pod, _ *corev1.Pod) { delete(pod.Spec.Containers[0].Resources.Requests, schedgen.GPU) }},
		{name: "sidecars' ports", pending: func(pod, _ *corev1.Pod) {
			each(pod.Spec.InitContainers, func(c *corev1.Container) { c.Ports = nil })
		}},
		{name: "hostNetwork's ports", pending: func(pod, template *corev1.Pod) {
			for i, port := range template.Spec.Containers[0].Ports {
				pod.Spec.Containers[0].Ports[i].HostPort = port.HostPort
			}
		}},
		ports("port's protocol", func(p *corev1.ContainerPort) { p.Protocol = corev1.ProtocolTCP }),
		ports("port's address", func(p *corev1.ContainerPort) { p.HostIP = "" }),
		{name: "volume that is attached already", bound: func(pod *corev1.Pod) {
			each(pod.Spec.Volumes, func(v *corev1.Volume) {
				v.PersistentVolumeClaim.ClaimName = swapped.Replace(v.PersistentVolumeClaim.ClaimName)
			})
		}},
		spreads("maxSkew 2", func(c *corev1.TopologySpreadConstraint) { c.MaxSkew = 1 }),
		spreads("minDomains", func(c *corev1.TopologySpreadConstraint) { c.MinDomains = nil }),
		spreads("nodeAffinityPolicy", func(c *corev1.TopologySpreadConstraint) { c.NodeAffinityPolicy = nil }),
		spreads("nodeTaintsPolicy", func(c *corev1.TopologySpreadConstraint) { c.NodeTaintsPolicy = nil }),
		{name: "spread's matchLabelKeys", pending: func(pod, template *corev1.Pod) {
			pod.Spec.TopologySpreadConstraints = template.Spec.TopologySpreadConstraints
		}},
		{name: "term's matchLabelKeys", pending: func(pod, template *corev1.Pod) { pod.Spec.Affinity = template.Spec.Affinity }},
		terms("term's namespaces", func(t *corev1.PodAffinityTerm) { t.Namespaces = nil }),
		terms("term's namespaceSelector", func(t *corev1.PodAffinityTerm) { t.NamespaceSelector = nil }),
		{name: "first pod of a group that is affine to itself", pending: func(pod, _ *corev1.Pod) {
			if len(schedcheck.AffinityTerms(pod)) > 0 && len(schedcheck.HardSpreads(pod)) == 0 {
				pod.Labels = nil
			}
		}},
		{name: "bound pod's namespaceSelector", bound: func(pod *corev1.Pod) {
			each(schedcheck.AntiAffinityTerms(pod), func(t *corev1.PodAffinityTerm) { t.NamespaceSelector = nil })
		}},
		{name: "finished bound pod", bound: func(pod *corev1.Pod) { pod.Status.Phase = "" }},
		{name: "terminating bound pod", bound: func(pod *corev1.Pod) { pod.DeletionTimestamp = nil }},
		{name: "bound pod that is being resized", bound: func(pod *corev1.Pod) { pod.Status.ContainerStatuses = nil }},
	}
	for _, claim := range schedgen.Fixtures().PersistentVolumeClaims {
		// fast-anywhere and the numbered claims can be used on every node, so they decide nothing.
		if name := claim.Name; claim.Namespace == "red" && name != "fast-anywhere" && !unicode.IsDigit(rune(name[len("fast-")])) {
			list = append(list, edgeCase{name: "claim " + name, pending: func(pod, _ *corev1.Pod) {
				pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim.ClaimName == name })
			}})
		}
	}
	for _, op := range []corev1.NodeSelectorOperator{
		corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn, corev1.NodeSelectorOpExists,
		corev1.NodeSelectorOpDoesNotExist, corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt,
	} {
		list = append(list, nodeTerms("operator "+string(op), func(terms []corev1.NodeSelectorTerm) []corev1.NodeSelectorTerm {
			each(terms, func(t *corev1.NodeSelectorTerm) {
				t.MatchExpressions = slices.DeleteFunc(t.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool { return r.Operator == op })
			})
			return terms
		}))
	}
	return list
}

func each[T any](list []T, edit func(*T)) {
	for i := range list {
		edit(&list[i])
	}
}

// Each rule and each edge case must decide some of the verdicts that kube-scheduler gives by default.
func TestClustersReachEveryEdgeCase(t *testing.T) {
	reached := map[string]int{"no node fits": 0, "every node fits": 0, "some nodes fit": 0}
	for _, r := range []schedcheck.Rule{
		schedcheck.RuleCordon, schedcheck.RuleTaint, schedcheck.RuleNodeAffinity, schedcheck.RuleResources,
		schedcheck.RulePodSlots, schedcheck.RuleAttachLimit, schedcheck.RuleVolumeTopology, schedcheck.RuleHostPort,
		schedcheck.RuleSpread, schedcheck.RuleAffinity, schedcheck.RuleAntiAffinity, schedcheck.RuleExistingAntiAffinity,
	} {
		reached["only "+string(r)] = 0
	}
	all := edgeCases()
	for _, edgeCase := range all {
		reached[edgeCase.name] = 0
	}
	for seed := range intFromEnv(t, "NODEKIT_SCENARIOS", defaultScenarios) {
		sc := differentialScenario(seed, podsPerScenario)
		if !sc.HasNodes() {
			continue
		}
		given := sc.Cluster()
		c := schedcheck.New(given)
		verdicts := make([][]string, len(sc.Pending))
		for i, template := range sc.Pending {
			pod := c.Admit(template)
			verdicts[i] = c.Feasible(pod)
			switch len(verdicts[i]) {
			case 0:
				reached["no node fits"]++
			case len(c.Nodes):
				reached["every node fits"]++
			default:
				reached["some nodes fit"]++
			}
			for _, n := range c.Nodes {
				if broken := c.Broken(pod, n); len(broken) == 1 {
					reached["only "+string(broken[0])]++
				}
			}
		}
		for _, edgeCase := range all {
			if reached[edgeCase.name] > 0 {
				continue
			}
			c := schedcheck.New(given)
			if edgeCase.bound != nil {
				for _, n := range c.Nodes {
					each(n.Pods, func(pod **corev1.Pod) { edgeCase.bound(*pod) })
				}
			}
			for i, template := range sc.Pending {
				pod := c.Admit(template)
				if edgeCase.pending != nil {
					edgeCase.pending(pod, template)
				}
				if !slices.Equal(c.Feasible(pod), verdicts[i]) {
					reached[edgeCase.name]++
				}
			}
		}
	}
	requireReached(t, reached)
}

func requireReached(t *testing.T, reached map[string]int) {
	t.Helper()
	for _, name := range slices.Sorted(maps.Keys(reached)) {
		if reached[name] == 0 {
			t.Errorf("never reached: %s", name)
		} else {
			t.Logf("%6d  %s", reached[name], name)
		}
	}
}

// Some checks of the audit apply only to a plan with an unplaced pod, a soft taint or a full pool.
func TestBatchesReachEveryEdgeCase(t *testing.T) {
	reached := map[string]int{}
	count := func(name string, happened bool) {
		reached[name] += 0
		if happened {
			reached[name]++
		}
	}
	for seed := range 100 * len(batchKinds) {
		sc := batchKinds[seed%len(batchKinds)].scenarios.Example(seed)
		p, err := solve(t.Context(), sc)
		must(t, err)
		a := newAuditor(sc)
		c, existing := a.Nodes(p.Plan), schedcheck.New(sc.Cluster())
		count("every pod is placed", len(p.Bindings) == len(sc.Pending))
		count("some pods are placed", len(p.Bindings) > 0 && len(p.Bindings) < len(sc.Pending))
		count("over 50 pods are placed", len(p.Bindings) > 50)
		count("a pool grows to its maximum", slices.ContainsFunc(sc.Pools, func(x schedgen.Pool) bool { return x.Growth > 0 && p.Count(x.Name, true) == x.Growth }))
		binds := func(name string, f func(b schedcheck.Binding, n *schedcheck.Node) bool) {
			count(name, slices.ContainsFunc(p.Bindings, func(b schedcheck.Binding) bool { return f(b, c.Node(b.Node)) }))
		}
		binds("a pod goes on an existing node", func(b schedcheck.Binding, _ *schedcheck.Node) bool { return existing.Node(b.Node) != nil })
		binds("a pod joins a daemon on a fresh node", func(b schedcheck.Binding, n *schedcheck.Node) bool {
			return existing.Node(b.Node) == nil && len(n.Pods) > 0
		})
		binds("a pod goes under a soft taint", func(b schedcheck.Binding, n *schedcheck.Node) bool {
			return schedcheck.SoftTaints(a.Admitted[b.Pod], n) > 0
		})
		binds("a pod with a hard spread is placed", func(b schedcheck.Binding, _ *schedcheck.Node) bool {
			return len(schedcheck.HardSpreads(a.Admitted[b.Pod])) > 0
		})
		binds("a pod with affinity is placed", func(b schedcheck.Binding, _ *schedcheck.Node) bool {
			return len(schedcheck.AffinityTerms(a.Admitted[b.Pod])) > 0
		})
		binds("a pod with anti-affinity is placed", func(b schedcheck.Binding, _ *schedcheck.Node) bool {
			return len(schedcheck.AntiAffinityTerms(a.Admitted[b.Pod])) > 0
		})
		binds("a pod is placed and one of higher priority is not", func(b schedcheck.Binding, _ *schedcheck.Node) bool {
			for i, pod := range a.Admitted {
				if p.BindingIndex(i) < 0 && *pod.Spec.Priority > *a.Admitted[b.Pod].Spec.Priority {
					return true
				}
			}
			return false
		})
		reversed := schedcheck.Plan{Nodes: p.Nodes, Bindings: slices.Clone(p.Bindings)}
		slices.Reverse(reversed.Bindings)
		count("the order of the bindings matters", a.Replay(reversed) != nil)
	}
	requireReached(t, reached)
}
