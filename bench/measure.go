package main

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"runtime/metrics"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/scheduling"
)

// A solver places a batch. The function that it returns lists the nodes, and is not timed.
type solver func(context.Context, []*corev1.Pod) (func() ([]node, error), error)

// A node is one that a solver buys.
type node struct {
	pool *scheduling.Pool
	scheduling.InstanceType
	pods []*corev1.Pod
}

// typesOf returns a pool's instance types, or one that stands for the pool.
func typesOf(pool *scheduling.Pool) []scheduling.InstanceType {
	if len(pool.InstanceTypes) > 0 {
		return pool.InstanceTypes
	}
	return []scheduling.InstanceType{{Name: pool.Name, Allocatable: pool.Allocatable, Price: 1}}
}

// catalog returns an empty node of each instance type, by the type's name.
// Sizes and prices come from here, never from a solver's output.
func catalog(pools []scheduling.Pool) map[string]node {
	nodes := map[string]node{}
	for i := range pools {
		for _, t := range typesOf(&pools[i]) {
			nodes[t.Name] = node{pool: &pools[i], InstanceType: t}
		}
	}
	return nodes
}

func nodekitSolver(pools []scheduling.Pool) solver {
	return func(ctx context.Context, pods []*corev1.Pod) (func() ([]node, error), error) {
		s, errs := scheduling.New(scheduling.Cluster{Pools: pools})
		if len(errs) > 0 {
			return nil, errs.ToAggregate()
		}
		solution, err := s.Solve(ctx, pods)
		return func() (nodes []node, _ error) {
			empty := catalog(pools)
			for _, planned := range solution.Nodes {
				n, ok := empty[cmp.Or(planned.InstanceType, planned.Pool)]
				if !ok || n.pool.Name != planned.Pool {
					return nil, fmt.Errorf("pool %s has no instance type %q", planned.Pool, planned.InstanceType)
				}
				for _, i := range planned.Pods {
					n.pods = append(n.pods, pods[i])
				}
				nodes = append(nodes, n)
			}
			return nodes, nil
		}, err
	}
}

// A result is the mean of the runs of one solver on one load, and the nodes of the last.
type result struct {
	cpu       time.Duration
	megabytes float64
	nodes     []node
}

func (r *result) cores() (cores int64) {
	for _, n := range r.nodes {
		cores += n.Allocatable.Cpu().Value()
	}
	return cores
}

func (r *result) cost() (cost float64) {
	for _, n := range r.nodes {
		cost += n.Price
	}
	return cost
}

// measure runs the solver on one batch after another until it has used the
// given CPU time. That is the whole process's, so it includes the garbage
// collector. Unless the time is zero, the runs begin and end with a collection,
// so that neither solver is charged for a cycle more or less than it causes.
func measure(ctx context.Context, solve solver, batches [][]*corev1.Pod, minCPUTime time.Duration) (result, error) {
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	start, err := cpuTime()
	if err != nil {
		return result{}, err
	}
	for runs := 1; ; runs++ {
		cycles := gcCycles()
		list, err := solve(ctx, batches[runs%len(batches)])
		if err != nil {
			return result{}, err
		}
		now, err := cpuTime()
		if err != nil {
			return result{}, err
		}
		if minCPUTime == 0 || now-start >= minCPUTime && gcCycles() > cycles {
			runtime.ReadMemStats(&after)
			nodes, err := list()
			return result{
				cpu:       (now - start) / time.Duration(runs),
				megabytes: float64(after.TotalAlloc-before.TotalAlloc) / 1e6 / float64(runs),
				nodes:     nodes,
			}, err
		}
	}
}

func gcCycles() uint64 {
	sample := []metrics.Sample{{Name: "/gc/cycles/total:gc-cycles"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func cpuTime() (time.Duration, error) {
	var usage syscall.Rusage
	err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), err
}
