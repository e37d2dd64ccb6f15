// Package schedulingtest generates clusters and pods for property tests, and
// checks placements with a slow, simple checker that shares no code with package
// scheduling. The checker is itself tested against a real kube-scheduler.
//
// The generators are those of pgregory.net/rapid, whose flags set the number of
// checks and the seed. What a given seed generates may change between releases.
//
// The checks recount the cluster for each pod, and suit some hundreds of pods.
// They return an error for a cluster or pod that is invalid, and for a pool with
// UnknownLabels, about which nothing is certain.
package schedulingtest

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"pgregory.net/rapid"

	"github.com/nodekit/nodekit/internal/schedcheck"
	"github.com/nodekit/nodekit/internal/schedgen"
	"github.com/nodekit/nodekit/scheduling"
)

// Case is a valid cluster, and valid pods that wait in it.
type Case struct {
	Cluster scheduling.Cluster
	Pods    []*corev1.Pod
}

// Cases generates a few pools, nodes and workloads, and in half of the cases
// controllers and budgets. They draw on few labels and sizes, so that their
// rules collide, and not every pod has a place.
func Cases() *rapid.Generator[Case] {
	scenarios := rapid.OneOf(schedgen.Batches(0, 1), schedgen.Running(0))
	return rapid.Map(scenarios, func(s *schedgen.Scenario) Case { return Case{s.Cluster(), s.Pending} })
}

// Pods generates more pods for the cluster of any [Case]. Each is named "pod".
func Pods() *rapid.Generator[*corev1.Pod] { return schedgen.Pods() }

// CheckPod returns an error that names each hard rule that keeps the pod off
// one of the cluster's existing nodes, or nil if it may go there.
func CheckPod(cluster scheduling.Cluster, pod *corev1.Pod, node string) error {
	c, err := newChecker(cluster, pod)
	if err != nil {
		return err
	}
	n := c.Node(node)
	if n == nil {
		return fmt.Errorf("the cluster has no node %q", node)
	}
	if broken := c.Broken(c.Admit(pod), n); len(broken) > 0 {
		return fmt.Errorf("%s may not go on %s: %q", pod.Name, node, broken)
	}
	return nil
}

// CheckSolution returns the first fault of a solution for the pods, or nil. It requires that
//
//   - each pod passes every hard rule on its node, in the solution's order;
//   - no pool grows past its maximum or its limits;
//   - the prices and the cost are right, and no new node could be of a cheaper type with the same labels;
//   - a pod that is left out, or is under a soft taint, has no better place, even without the pods of lower priority.
func CheckSolution(cluster scheduling.Cluster, pods []*corev1.Pod, solution *scheduling.Solution) error {
	c, err := newChecker(cluster, pods...)
	if err != nil {
		return err
	}
	if solution == nil || len(solution.Pods) != len(pods) {
		return errors.New("the solution is not one for these pods")
	}
	plan, err := schedcheck.NewPlan(c, solution)
	if err != nil {
		return err
	}
	if violation := schedcheck.NewAuditor(c, pods).Audit(plan); violation != nil {
		return violation
	}
	return nil
}

// CheckDrain returns the first fault of a drain of some nodes from a new
// [scheduling.Simulation] of the cluster, or nil. It requires that
//
//   - each eviction is within the budgets, and each placement passes every hard rule, at its turn;
//   - each node is removed once it is empty, and no sooner;
//   - the blockers are all the pods that are left, and none of them could be evicted or placed.
func CheckDrain(cluster scheduling.Cluster, nodes []string, drain scheduling.Drain) error {
	if _, err := newChecker(cluster); err != nil {
		return err
	}
	s, _ := scheduling.New(cluster)
	solution, err := s.Solve(context.Background(), nil)
	if err != nil {
		return err
	}
	// The empty nodes that the pools start with are the engine's to name.
	simulation := schedcheck.NewSimulation(cluster)
	plan, err := schedcheck.NewPlan(simulation.Cluster, solution)
	if err != nil {
		return err
	}
	simulation.Cluster = schedcheck.NewAuditor(simulation.Cluster, nil).Nodes(plan)
	if violation := simulation.AuditDrain(nodes, drain); violation != nil {
		return violation
	}
	return nil
}

func newChecker(cluster scheduling.Cluster, pods ...*corev1.Pod) (*schedcheck.Cluster, error) {
	_, errs := scheduling.New(cluster)
	for i, pool := range cluster.Pools {
		if len(pool.UnknownLabels) > 0 {
			errs = append(errs, field.Forbidden(field.NewPath("pools").Index(i).Child("unknownLabels"), "cannot be checked"))
		}
	}
	for i, pod := range pods {
		errs = append(errs, scheduling.Validate(pod, field.NewPath("pods").Index(i))...)
	}
	if len(errs) > 0 {
		return nil, errs.ToAggregate()
	}
	return schedcheck.New(cluster), nil
}
