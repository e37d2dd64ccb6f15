package scheduling

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodekit/nodekit/internal/schedcheck"
	"github.com/nodekit/nodekit/internal/schedgen"
	"github.com/nodekit/nodekit/scheduling"
)

const (
	defaultScenarios = 76 // each of schedgen.FeatureSets in three clusters with nodes and one without
	podsPerScenario  = 24
)

func intFromEnv(t *testing.T, name string, fallback int) int {
	t.Helper()
	text := os.Getenv(name)
	if text == "" {
		return fallback
	}
	n, err := strconv.Atoi(text)
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return n
}

func differentialScenario(seed, pods int) *schedgen.Scenario {
	features := schedgen.FeatureSets[seed%len(schedgen.FeatureSets)]
	if features&schedgen.WithVolumeTopology != 0 {
		features |= schedgen.WithUnboundClaims
	}
	if seed%4 == 3 {
		return schedgen.EmptyPools(features, pods).Example(seed)
	}
	return schedgen.Clusters(features, pods).Example(seed)
}

func TestRealCluster(t *testing.T) {
	r := startRealCluster(t)
	first, scenarios := intFromEnv(t, "NODEKIT_SEED", 0), intFromEnv(t, "NODEKIT_SCENARIOS", defaultScenarios)

	t.Run("recorded verdicts", func(t *testing.T) {
		for name, c := range recorded(t, "verdicts") {
			outcomes := r.compare(t, name, &c.Scenario)
			for i, pod := range c.Pending {
				if !slices.Equal(outcomes[i].feasible, c.Feasible[pod.Name]) {
					t.Errorf("%s: kube-scheduler fits %s on %v, and the file says %v", name, pod.Name, outcomes[i].feasible, c.Feasible[pod.Name])
				}
			}
		}
	})

	t.Run("feasible sets", func(t *testing.T) {
		var cases, verdicts, feasible int
		for seed := first; seed < first+scenarios && !t.Failed(); seed++ {
			sc := differentialScenario(seed, intFromEnv(t, "NODEKIT_PODS", podsPerScenario))
			for _, o := range r.compare(t, fmt.Sprint("seed ", seed), sc) {
				cases++
				verdicts += max(len(schedcheck.New(sc.Cluster()).Nodes), len(sc.Pools))
				feasible += len(o.feasible)
			}
		}
		t.Logf("%d pods in %d clusters: %d verdicts on a node, %d of them feasible", cases, scenarios, verdicts, feasible)
	})

	t.Run("solved batches bind", func(t *testing.T) {
		for name, c := range recorded(t, "batches") {
			r.bind(t, name, &c.Scenario)
		}
		count, bound := scenarios/3, 0
		for seed := first; seed < first+count; seed++ {
			bound += r.bind(t, fmt.Sprint("seed ", seed), batchKinds[seed%len(batchKinds)].scenarios.Example(seed))
		}
		if bound == 0 {
			t.Error("no batch had a placed pod")
		}
		t.Logf("%d pods of %d batches bound", bound, count)
	})

	t.Run("a pinned pod must still pass the filters", func(t *testing.T) {
		sc := &recorded(t, "verdicts")["negative-namespace-selector"].Scenario
		r.install(t, schedcheck.New(sc.Cluster()))
		if o := r.pin(t, sc.Pending[0], "a-0"); o.boundTo != "" {
			t.Errorf("%s was bound to %s against its anti-affinity", sc.Pending[0].Name, o.boundTo)
		}
	})

	t.Run("validation and admission", func(t *testing.T) { r.compareAdmission(t, first, scenarios*podsPerScenario) })
}

// compare asks kube-scheduler, the checker and the engine where each pending pod fits.
// A scenario without nodes is compared by pool, and kube-scheduler gets one node of each type.
func (r *realCluster) compare(t *testing.T, name string, sc *schedgen.Scenario) []outcome {
	t.Helper()
	s, err := compile(sc)
	must(t, err)
	start := schedcheck.New(sc.Cluster())
	c, fresh := start, freshNodes(start, sc)
	explain := func(pod *corev1.Pod) ([]string, error) { return explainNodes(s.ExplainNodes, start, pod) }
	toCandidates := func(nodes []string) []string { return nodes }
	if !sc.HasNodes() {
		c = start.With(slices.Concat(slices.Collect(maps.Values(fresh))...)...)
		explain = func(pod *corev1.Pod) ([]string, error) { return checkExplanation(s.Explain, start, pod, fresh) }
		toCandidates = func(nodes []string) (pools []string) {
			for _, name := range nodes {
				pools = append(pools, c.Node(name).Pool)
			}
			return slices.Compact(pools)
		}
	}
	simulation := s.Simulate()
	r.install(t, c)
	admitted, outcomes := r.schedule(t, sc.Pending)
	for i, template := range sc.Pending {
		want := outcomes[i].feasible
		fail := func(who string, got any) {
			alone := *sc
			alone.Pending = []*corev1.Pod{template}
			t.Errorf("%s, %s: %v\nkube-scheduler: %v (%s)\n%s", name, who, got, want, outcomes[i].message, &alone)
		}
		if !strings.HasPrefix(outcomes[i].message, corev1.PodReasonUnschedulable) {
			fail("the scheduler's filters", "no verdict")
		}
		if got := c.Feasible(c.Admit(template)); !slices.Equal(got, want) {
			fail("the checker", got)
		}
		for form, pod := range map[string]*corev1.Pod{"template": template, "admitted pod": admitted[i]} {
			if got, err := explain(pod); err != nil {
				fail("the engine, given the "+form, err)
			} else if !slices.Equal(got, toCandidates(want)) {
				fail("the engine, given the "+form, got)
			}
		}
		if sc.HasNodes() {
			if got, err := explainNodes(simulation.ExplainNodes, start, admitted[i]); err != nil || !slices.Equal(got, want) {
				fail("a Simulation", fmt.Sprint(got, err))
			}
			if at := solveAlone(t, s, admitted[i]); at == "" && len(want) > 0 || at != "" && !slices.Contains(want, at) {
				fail("Solve", strconv.Quote(at))
			}
		}
	}
	return outcomes
}

func solveAlone(t *testing.T, s *scheduling.Scheduler, pod *corev1.Pod) (node string) {
	t.Helper()
	solution, err := s.Solve(t.Context(), []*corev1.Pod{pod})
	must(t, err)
	if n := solution.Pods[0].Node; n != nil {
		return n.Name
	}
	return ""
}

// bind creates the nodes of a solution as the engine describes them, and then its
// pods in order, each pinned to its node. It returns how many there were.
func (r *realCluster) bind(t *testing.T, name string, sc *schedgen.Scenario) int {
	t.Helper()
	p, err := solve(t.Context(), sc)
	if err != nil {
		t.Fatalf("%s: %v\n%s", name, err, sc)
	}
	a := newAuditor(sc)
	c := a.Nodes(p.Plan)
	for _, planned := range p.solution.Nodes {
		c.Node(planned.Name).Node = planned.Object()
	}
	r.install(t, c)
	for _, b := range p.Bindings {
		if o := r.pin(t, sc.Pending[b.Pod], b.Node); o.boundTo != b.Node {
			t.Fatalf("%s: %s did not bind to %s: %s\n%s\n%s", name, sc.Pending[b.Pod].Name, b.Node, o.message, a.Describe(p.Plan), sc)
		}
	}
	return len(p.Bindings)
}

func (r *realCluster) pin(t *testing.T, template *corev1.Pod, node string) outcome {
	t.Helper()
	pod := template.DeepCopy()
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, pinAnnotation, node)
	return r.await(t, r.create(t, pod))
}
