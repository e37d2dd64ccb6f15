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
	defaultWorlds = 76 // each theme in three clusters with nodes and one without
	podsPerWorld  = 24
)

func setting(t *testing.T, name string, fallback int) int {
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

func differentialWorld(seed, pods int) *schedgen.World {
	theme := schedgen.Themes[seed%len(schedgen.Themes)]
	if theme&schedgen.WithVolumeTopology != 0 {
		theme |= schedgen.WithUnboundClaims
	}
	if seed%4 == 3 {
		return schedgen.EmptyPools(theme, pods).Example(seed)
	}
	return schedgen.Clusters(theme, pods).Example(seed)
}

func TestRealCluster(t *testing.T) {
	r := startRealCluster(t)
	first, worlds := setting(t, "NODEKIT_SEED", 0), setting(t, "NODEKIT_WORLDS", defaultWorlds)

	t.Run("recorded verdicts", func(t *testing.T) {
		for name, c := range recorded(t, "verdicts") {
			outcomes := r.compare(t, name, &c.World)
			for i, pod := range c.Pending {
				if !slices.Equal(outcomes[i].feasible, c.Feasible[pod.Name]) {
					t.Errorf("%s: kube-scheduler fits %s on %v, and the file says %v", name, pod.Name, outcomes[i].feasible, c.Feasible[pod.Name])
				}
			}
		}
	})

	t.Run("feasible sets", func(t *testing.T) {
		var cases, verdicts, feasible int
		for seed := first; seed < first+worlds && !t.Failed(); seed++ {
			w := differentialWorld(seed, setting(t, "NODEKIT_PODS", podsPerWorld))
			for _, o := range r.compare(t, fmt.Sprint("seed ", seed), w) {
				cases++
				verdicts += max(len(schedcheck.New(w.Cluster()).Nodes), len(w.Pools))
				feasible += len(o.feasible)
			}
		}
		t.Logf("%d pods in %d clusters: %d verdicts on a node, %d of them feasible", cases, worlds, verdicts, feasible)
	})

	t.Run("solved batches bind", func(t *testing.T) {
		for name, c := range recorded(t, "batches") {
			r.bind(t, name, &c.World)
		}
		count, bound := worlds/3, 0
		for seed := first; seed < first+count; seed++ {
			bound += r.bind(t, fmt.Sprint("seed ", seed), batchKinds[seed%len(batchKinds)].worlds.Example(seed))
		}
		if bound == 0 {
			t.Error("no batch had a placed pod")
		}
		t.Logf("%d pods of %d batches bound", bound, count)
	})

	t.Run("a pin does not get past the filters", func(t *testing.T) {
		w := &recorded(t, "verdicts")["negative-namespace-selector"].World
		r.install(t, schedcheck.New(w.Cluster()))
		if o := r.pin(t, w.Pending[0], "a-0"); o.boundTo != "" {
			t.Errorf("%s was bound to %s against its anti-affinity", w.Pending[0].Name, o.boundTo)
		}
	})

	t.Run("validation and admission", func(t *testing.T) { r.compareAdmission(t, first, worlds*podsPerWorld) })
}

// compare puts each pending pod to kube-scheduler, the checker and the engine. A
// world without nodes is judged by pool, and the scheduler gets one node of each type.
func (r *realCluster) compare(t *testing.T, name string, w *schedgen.World) []outcome {
	t.Helper()
	s, err := compile(w)
	must(t, err)
	start := schedcheck.New(w.Cluster())
	c, fresh := start, freshNodes(start, w)
	explain := func(pod *corev1.Pod) ([]string, error) { return explainNodes(s.ExplainNodes, start, pod) }
	places := func(nodes []string) []string { return nodes }
	if !w.HasNodes() {
		c = start.With(slices.Concat(slices.Collect(maps.Values(fresh))...)...)
		explain = func(pod *corev1.Pod) ([]string, error) { return checkExplanation(s.Explain, start, pod, fresh) }
		places = func(nodes []string) (pools []string) {
			for _, name := range nodes {
				pools = append(pools, c.Node(name).Pool)
			}
			return slices.Compact(pools)
		}
	}
	simulation := s.Simulate()
	r.install(t, c)
	admitted, outcomes := r.judge(t, w.Pending)
	for i, template := range w.Pending {
		want := outcomes[i].feasible
		fail := func(who string, got any) {
			alone := *w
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
			} else if !slices.Equal(got, places(want)) {
				fail("the engine, given the "+form, got)
			}
		}
		if w.HasNodes() {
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
func (r *realCluster) bind(t *testing.T, name string, w *schedgen.World) int {
	t.Helper()
	p, err := solve(t.Context(), w)
	if err != nil {
		t.Fatalf("%s: %v\n%s", name, err, w)
	}
	a := newAuditor(w)
	c := a.Nodes(p.Plan)
	for _, planned := range p.solution.Nodes {
		c.Node(planned.Name).Node = planned.Object()
	}
	r.install(t, c)
	for _, b := range p.Bindings {
		if o := r.pin(t, w.Pending[b.Pod], b.Node); o.boundTo != b.Node {
			t.Fatalf("%s: %s did not bind to %s: %s\n%s\n%s", name, w.Pending[b.Pod].Name, b.Node, o.message, a.Describe(p.Plan), w)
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
