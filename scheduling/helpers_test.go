package scheduling_test

import (
	"context"
	"fmt"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodekit/nodekit/scheduling"
)

// tester is what *testing.T, *testing.B and *rapid.T have in common.
type tester interface {
	Helper()
	Context() context.Context
	Errorf(format string, args ...any)
	Fatal(args ...any)
}

func compile(t tester, cluster scheduling.Cluster) *scheduling.Scheduler {
	t.Helper()
	s, errs := scheduling.New(cluster)
	noErrors(t, errs)
	return s
}

func compilePools(t tester, pools ...scheduling.Pool) *scheduling.Scheduler {
	t.Helper()
	return compile(t, scheduling.Cluster{Pools: pools})
}

func explain(t tester, s *scheduling.Scheduler, p *corev1.Pod) scheduling.Explanation {
	t.Helper()
	explanation, errs := s.Explain(p)
	noErrors(t, errs)
	return explanation
}

func solve(t tester, s *scheduling.Scheduler, pods ...*corev1.Pod) *scheduling.Solution {
	t.Helper()
	solution, err := s.Solve(t.Context(), pods)
	if err != nil {
		t.Fatal(err)
	}
	return solution
}

type counts = map[string]int

// placed counts the pods in each pool, or on each node that is in none. The unplaced are under "".
func placed(solution *scheduling.Solution) counts {
	result := counts{}
	for _, p := range solution.Pods {
		switch {
		case p.Node == nil:
			result[""]++
		case p.Node.Pool == "":
			result[p.Node.Name]++
		default:
			result[p.Node.Pool]++
		}
	}
	return result
}

// names returns the pool or the node of each fit.
func names(fits []scheduling.Fit) (result []string) {
	for _, fit := range fits {
		result = append(result, fit.Pool+fit.Node)
	}
	return result
}

// paths returns the field of each error.
func paths(errs field.ErrorList) (result []string) {
	for _, err := range errs {
		result = append(result, err.Field)
	}
	return result
}

func texts[T fmt.Stringer](list []T) (result []string) {
	for _, item := range list {
		result = append(result, item.String())
	}
	return result
}

func check(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// errorOf drops the first of two results.
func errorOf(_ any, err error) error { return err }

func noErrors(t tester, errs field.ErrorList) {
	t.Helper()
	if len(errs) > 0 {
		t.Fatal(errs.ToAggregate())
	}
}

func equal[T any](t tester, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
