package scheduling

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"pgregory.net/rapid"

	"github.com/nodekit/nodekit/internal/schedcheck"
	"github.com/nodekit/nodekit/internal/schedgen"
	"github.com/nodekit/nodekit/scheduling"
)

// simulations are the engine's Simulation and the checker's, which take the same steps.
type simulations struct {
	engine   *scheduling.Simulation
	checker  *schedcheck.Simulation
	scenario *schedgen.Scenario
	pods     []*corev1.Pod
}

func newSimulations(sc *schedgen.Scenario) (*simulations, error) {
	cluster := sc.Cluster()
	s, errs := scheduling.New(cluster)
	if len(errs) > 0 {
		return nil, errs.ToAggregate()
	}
	x := &simulations{s.Simulate(), schedcheck.NewSimulation(cluster), sc, slices.Clone(sc.Pending)}
	for _, n := range cluster.Nodes {
		x.pods = append(x.pods, (&schedcheck.Node{Pods: n.Pods}).Running()...)
	}
	return x, nil
}

func (x *simulations) pod(t *rapid.T) *corev1.Pod {
	pod := x.pods[rapid.IntRange(0, len(x.pods)-1).Draw(t, "pod")]
	t.Log(pod.Name)
	return pod
}

// evictedPod draws a pod, and takes it off its node.
func (x *simulations) evictedPod(t *rapid.T) *corev1.Pod {
	pod := x.pod(t)
	x.engine.Delete(pod)
	x.checker.Delete(pod)
	return pod
}

func (x *simulations) node(t *rapid.T) *schedcheck.Node {
	if len(x.checker.Nodes) == 0 {
		t.Skip("no node is left")
	}
	return x.checker.Node(rapid.SampledFrom(x.engine.Nodes()).Draw(t, "node"))
}

// addToChecker gives the checker a node that the engine has added.
func (x *simulations) addToChecker(t *rapid.T, poolName, name string) *schedcheck.Node {
	pool, object := x.checker.Pool(poolName), x.engine.Node(name)
	for _, instanceType := range schedcheck.Types(pool) {
		n := x.checker.NewNode(pool, instanceType, name)
		if maps.Equal(n.Labels, object.Labels) && equality.Semantic.DeepEqual(n.Status.Allocatable, object.Status.Allocatable) {
			x.checker.Nodes = append(x.checker.Nodes, n)
			return n
		}
	}
	t.Fatalf("%s is of no type of pool %s", name, poolName)
	return nil
}

func (x *simulations) AddNode(t *rapid.T) {
	pool := x.scenario.Pools[rapid.IntRange(0, len(x.scenario.Pools)-1).Draw(t, "pool")].Name
	name, err := x.engine.AddNode(pool, "")
	must(t, err)
	x.addToChecker(t, pool, name)
}

func (x *simulations) Taint(t *rapid.T) {
	n, taint := x.node(t), corev1.Taint{Key: rapid.SampledFrom([]string{"old", "spot"}).Draw(t, "key")}
	taint.Effect = rapid.SampledFrom([]corev1.TaintEffect{"PreferNoSchedule", "NoSchedule"}).Draw(t, "effect")
	hasKeyAndEffect := slices.ContainsFunc(n.Spec.Taints, func(other corev1.Taint) bool { return other.MatchTaint(&taint) })
	if err := x.engine.Taint(n.Name, taint); !hasKeyAndEffect {
		must(t, err)
	}
	x.checker.Taint(n, taint)
}

func (x *simulations) Cordon(t *rapid.T) {
	n := x.node(t)
	must(t, x.engine.Cordon(n.Name))
	x.checker.Cordon(n)
}

func (x *simulations) RemoveNode(t *rapid.T) {
	n := x.node(t)
	_, err := x.engine.RemoveNode(n.Name)
	must(t, err)
	x.checker.RemoveNode(n)
}

func (x *simulations) Evict(t *rapid.T) {
	pod := x.pod(t)
	got, want := x.engine.Evict(pod), x.checker.Eviction(pod)
	if got.Code != want {
		t.Fatalf("got %d (%s), want %d", got.Code, got, want)
	}
	if got.Allowed() {
		x.checker.Delete(pod)
	}
}

func (x *simulations) Place(t *rapid.T) {
	pod := x.evictedPod(t)
	replacement, fewest := x.checker.Replacement(pod), math.MaxInt
	feasible := x.checker.Feasible(replacement)
	for _, name := range feasible {
		fewest = min(fewest, schedcheck.SoftTaints(replacement, x.checker.Node(name)))
	}
	e, _ := x.engine.ExplainNodes(pod)
	binding, err := x.engine.Place(pod)
	if errors.Is(err, scheduling.ErrUnschedulable) && feasible == nil {
		return
	}
	must(t, err)
	fit := binding.Fit
	if !slices.Contains(feasible, fit.Node) || schedcheck.SoftTaints(replacement, x.checker.Node(fit.Node)) > fewest {
		t.Fatalf("placed on %q, of %v", fit.Node, feasible)
	}
	if fmt.Sprint(fit) != fmt.Sprint(e.Feasible[0]) {
		t.Fatalf("placed on %v, and the best is %v", fit, e.Feasible[0])
	}
	x.checker.Bind(pod, x.checker.Node(fit.Node))
}

func (x *simulations) PlaceOn(t *rapid.T) {
	n, pod := x.node(t), x.evictedPod(t)
	broken := x.checker.Broken(x.checker.Replacement(pod), n)
	switch _, err := x.engine.PlaceOn(pod, n.Name); {
	case err == nil && broken == nil:
		x.checker.Bind(pod, n)
	case broken == nil || !errors.Is(err, scheduling.ErrUnschedulable):
		t.Fatalf("got %v, and the broken rules are %q", err, broken)
	}
}

func (x *simulations) Grow(t *rapid.T) {
	pod := x.evictedPod(t)
	replacement := x.checker.Replacement(pod)
	var possible []string
	for pool, nodes := range freshNodes(x.checker.Cluster, x.scenario) {
		for _, n := range nodes {
			if x.checker.MayAdd(n) && x.checker.With(n).Broken(replacement, n) == nil {
				possible = append(possible, pool)
			}
		}
	}
	e, _ := x.engine.Explain(pod)
	if want := slices.Compact(possible); len(e.Feasible) != len(want) {
		t.Fatalf("%v, want %v", e, want)
	}
	fit, err := x.engine.Grow(pod)
	if errors.Is(err, scheduling.ErrUnschedulable) != (possible == nil) {
		t.Fatalf("grew %q, of %v: %v", fit.Pool, possible, err)
	}
	if possible != nil {
		must(t, err)
		before := x.checker.With()
		n := x.addToChecker(t, fit.Pool, fit.Node)
		if broken := x.checker.Broken(replacement, n); broken != nil || !before.MayAdd(n) {
			t.Fatalf("%s is past a limit, or breaks %q", n.Name, broken)
		}
		x.checker.Bind(pod, n)
	}
}

func (x *simulations) Drain(t *rapid.T) {
	nodes := []string{x.node(t).Name, x.node(t).Name}
	predicted, err := x.engine.CanDrain(t.Context(), nodes...)
	must(t, err)
	x.Check(t)
	done, err := x.engine.Drain(t.Context(), nodes...)
	must(t, err)
	sameStep := func(a, b scheduling.DrainStep) bool {
		return a.Action == b.Action && a.Pod == b.Pod && a.Node == b.Node && slices.Equal(a.NotEvaluated, b.NotEvaluated)
	}
	if !slices.EqualFunc(done.Steps, predicted.Steps, sameStep) {
		t.Fatal("CanDrain and Drain differ")
	}
	if v := x.checker.AuditDrain(nodes, predicted); v != nil {
		t.Fatal(v)
	}
}

// Clone goes on with a clone, after a change to the original that must not show in it.
func (x *simulations) Clone(t *rapid.T) {
	original, n, pod := x.engine, x.node(t), x.pod(t)
	x.engine = original.Clone()
	original.Delete(pod)
	_, _ = original.Grow(pod) // the pod may have no place
	_, err := original.Drain(t.Context(), n.Name)
	must(t, err)
}

func (x *simulations) Check(t *rapid.T) {
	if got := x.engine.Nodes(); len(got) != len(x.checker.Nodes) {
		t.Fatalf("the nodes are %v, want %d", got, len(x.checker.Nodes))
	}
	for _, pod := range x.pods {
		n, want := x.checker.NodeOf(pod), ""
		if n != nil {
			want = n.Name
		}
		if got := x.engine.NodeOf(pod); got != want {
			t.Fatalf("%s is on %q, want %q", pod.Name, got, want)
		}
		if got, want := x.engine.CanEvict(pod), x.checker.Eviction(pod); got.Code != want {
			t.Fatalf("evicting %s: %d (%s), want %d", pod.Name, got.Code, got, want)
		}
		if n == nil {
			ask := func(*corev1.Pod) (scheduling.Explanation, field.ErrorList) { return x.engine.ExplainNodes(pod) }
			_, err := explainNodes(ask, x.checker.Cluster, x.checker.Replacement(pod))
			must(t, err)
		}
	}
}

func TestSimulationFollowsTheChecker(t *testing.T) {
	between := schedgen.WithSpread | schedgen.WithAffinity | schedgen.WithAntiAffinity | schedgen.WithTaints | schedgen.WithDaemons
	scenarios := rapid.OneOf(schedgen.Running(0), schedgen.Running(between))
	rapid.Check(t, func(t *rapid.T) {
		x, err := newSimulations(scenarios.Draw(t, "scenario"))
		must(t, err)
		t.Repeat(rapid.StateMachineActions(x))
	})
}

// The audit must catch each defect in some scenario. See [defect] for the two kinds.
func TestAuditCatchesDefectsInDrains(t *testing.T) {
	type drain = scheduling.Drain
	without := func(action scheduling.DrainAction) func(*drain) {
		return func(d *drain) {
			d.Steps = slices.DeleteFunc(d.Steps, func(s scheduling.DrainStep) bool { return s.Action == action })
		}
	}
	for name, c := range map[string]struct {
		rule       schedcheck.Rule
		editInput  func(*scheduling.Cluster)
		editResult func(*drain)
	}{
		"budgets":       {rule: schedcheck.RuleBudget, editInput: func(c *scheduling.Cluster) { c.PodDisruptionBudgets = nil }},
		"controllers":   {rule: schedcheck.RuleBudget, editInput: func(c *scheduling.Cluster) { c.Controllers = nil }},
		"daemons":       {rule: schedcheck.RulePodSlots, editInput: func(c *scheduling.Cluster) { c.DaemonSets = nil }},
		"a node":        {rule: schedcheck.RulePlaceAll, editInput: func(c *scheduling.Cluster) { c.Nodes, c.Pools = c.Nodes[:1], nil; c.Nodes[0].Pool = "" }},
		"the blockers":  {rule: schedcheck.RuleBlockers, editResult: func(d *drain) { d.Blockers = nil }},
		"the bare pods": {rule: schedcheck.RuleBlockers, editResult: func(d *drain) { d.NotRecreated = nil }},
		"the removal":   {rule: schedcheck.RuleSteps, editResult: without(scheduling.DrainRemove)},
		"the evictions": {rule: schedcheck.RuleSteps, editResult: without(scheduling.DrainEvict)},
	} {
		t.Run(name, func(t *testing.T) {
			audit := func(seed int, withDefect bool) *schedcheck.Violation {
				cluster := schedgen.Running(schedgen.WithDaemons).Example(seed).Cluster()
				checker, nodes := schedcheck.NewSimulation(cluster), []string{cluster.Nodes[0].Object.Name}
				if withDefect && c.editInput != nil {
					c.editInput(&cluster)
				}
				s, errs := scheduling.New(cluster)
				must(t, errs.ToAggregate())
				d, err := s.Simulate().Drain(t.Context(), nodes...)
				must(t, err)
				if withDefect && c.editResult != nil {
					c.editResult(&d)
				}
				return checker.AuditDrain(nodes, d)
			}
			for seed := range 2000 {
				if v := audit(seed, true); v != nil && v.Rule == c.rule {
					if v := audit(seed, false); v != nil {
						t.Errorf("scenario %d fails without the defect too: %v", seed, v)
					}
					return
				}
			}
			t.Errorf("no violation of %q", c.rule)
		})
	}
}
