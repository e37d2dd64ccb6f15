package schedulingtest_test

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/nodekit/nodekit/scheduling"
	"github.com/nodekit/nodekit/scheduling/schedulingtest"
)

func TestGeneratedCasesAreSolvedAndChecked(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := schedulingtest.Cases().Draw(t, "case")
		s, errs := scheduling.New(c.Cluster)
		if len(errs) > 0 {
			t.Fatal(errs)
		}
		solution, err := s.Solve(t.Context(), c.Pods)
		if err != nil {
			t.Fatal(err)
		}
		if err := schedulingtest.CheckSolution(c.Cluster, c.Pods, solution); err != nil {
			t.Fatal(err)
		}

		simulation := s.Simulate()
		nodes := simulation.Nodes()
		nodes = nodes[:min(len(nodes), 1)]
		drain, err := simulation.CanDrain(t.Context(), nodes...)
		if err != nil {
			t.Fatal(err)
		}
		if err := schedulingtest.CheckDrain(c.Cluster, nodes, drain); err != nil {
			t.Fatal(err)
		}

		pod := schedulingtest.Pods().Draw(t, "pod")
		e, _ := s.ExplainNodes(pod)
		for _, fit := range e.Feasible {
			if err := schedulingtest.CheckPod(c.Cluster, pod, fit.Node); err != nil {
				t.Fatal(err)
			}
		}
		for _, rejection := range e.Rejected {
			if schedulingtest.CheckPod(c.Cluster, pod, rejection.Node) == nil {
				t.Fatalf("the checker allows what the engine rejects: %s", rejection)
			}
		}
	})
}
