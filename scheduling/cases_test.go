package scheduling_test

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/scheduling"
)

// TestRecordedCases replays verdicts of kube-scheduler 1.34.3, which had one
// node of each pool, named after it.
func TestRecordedCases(t *testing.T) {
	data, err := os.ReadFile("testdata/kube-scheduler.json")
	if err != nil {
		t.Fatal(err)
	}
	var cases []struct {
		Name             string
		Pools            []scheduling.Pool
		Pod              *corev1.Pod
		Feasible, Picked []string
	}
	if err := json.Unmarshal(data, &cases); err != nil || len(cases) == 0 {
		t.Fatalf("read %d cases: %v", len(cases), err)
	}
	picks := map[string][]string{
		// kube-scheduler lets a preference outweigh a soft taint; here the taint comes first.
		"preference-versus-soft-taint-with-two-taint-bystander": {"clean"},
		"preference-with-three-soft-taints-versus-two":          {"two"},
		// These pools tie, and the recording's five tries missed some.
		"toleration-empty-key-exists":            {"noschedule", "noexecute", "other-value", "no-value", "other-key"},
		"toleration-empty-key-exists-one-effect": {"noschedule", "other-value", "no-value", "other-key"},
		"anti-affinity-key-missing-on-pool":      {"unlabelled", "labelled"},
		// kube-scheduler fails on this pod, which a caveat says.
		"preference-not-a-number": {"three", "five"},
	}
	for _, c := range cases {
		picked := c.Picked
		if override, ok := picks[c.Name]; ok {
			picked = override
		}
		check := func(t *testing.T, s *scheduling.Scheduler, explanation scheduling.Explanation) {
			var feasible []string
			for _, fit := range explanation.Feasible {
				feasible = append(feasible, fit.Pool+fit.Node)
			}
			if len(feasible) > 0 && !slices.Contains(picked, feasible[0]) {
				t.Errorf("ranked %v, want one of %v first", feasible, picked)
			}
			equal(t, slices.Sorted(slices.Values(feasible)), slices.Sorted(slices.Values(c.Feasible)))
			equal(t, len(explanation.Rejected), len(c.Pools)-len(feasible))
			for _, r := range explanation.Rejected {
				if !strings.Contains(r.Message(), " "+r.Pool+r.Node+" ") {
					t.Errorf("message %q lacks the name", r.Message())
				}
			}
			if n := solve(t, s, c.Pod).Pods[0].Node; n == nil {
				equal(t, len(c.Feasible), 0)
			} else if !slices.Contains(picked, n.Pool) && !slices.Contains(picked, n.Name) {
				t.Errorf("placed on %s, want one of %v", n.Name, picked)
			}
		}
		t.Run(c.Name+"/nodes", func(t *testing.T) {
			var cluster scheduling.Cluster
			for _, p := range c.Pools {
				cluster.Nodes = append(cluster.Nodes, nodeLike(p))
			}
			s := compile(t, cluster)
			explanation, errs := s.ExplainNodes(c.Pod)
			noErrors(t, errs)
			check(t, s, explanation)
		})
		if strings.HasPrefix(c.Name, "matchfields") {
			continue // a node that is yet to be added has no name to match
		}
		t.Run(c.Name+"/pools", func(t *testing.T) {
			s := compile(t, scheduling.Cluster{Pools: c.Pools})
			check(t, s, explain(t, s, c.Pod))
			check(t, s, explain(t, s, s.Admit(c.Pod)))
		})
	}
}
