package main

import (
	"context"
	"fmt"
	"runtime"
	"runtime/metrics"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/scheduling"
	"github.com/nodekit/nodekit/scheduling/internal/load"
)

// A solver places every pod or fails, and returns the number of new nodes of each pool.
type solver func(context.Context, []*corev1.Pod) (map[string]int, error)

func nodekitSolver(pools []scheduling.Pool) solver {
	return func(ctx context.Context, pods []*corev1.Pod) (map[string]int, error) {
		s, errs := scheduling.New(scheduling.Cluster{Pools: pools})
		if len(errs) > 0 {
			return nil, errs.ToAggregate()
		}
		solution, err := s.Solve(ctx, pods)
		if err != nil {
			return nil, err
		}
		if unplaced := len(pods) - len(solution.Order); unplaced > 0 {
			return nil, fmt.Errorf("%d pods were not placed", unplaced)
		}
		return solution.NewNodes, nil
	}
}

// A result is the mean of the runs of one solver on one load.
type result struct {
	cpu       time.Duration
	megabytes float64
	cores     int
}

// measure runs the solver on one batch after another until it has used the
// given CPU time. That is the whole process's, so it includes the garbage
// collector. Unless the time is zero, the runs begin and end with a collection,
// so that neither solver is charged for a cycle more or less than it causes.
func measure(ctx context.Context, solve solver, batches [][]*corev1.Pod, least time.Duration) (result, error) {
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	start, err := cpuTime()
	if err != nil {
		return result{}, err
	}
	for runs := 1; ; runs++ {
		cycles := gcCycles()
		nodes, err := solve(ctx, batches[runs%len(batches)])
		if err != nil {
			return result{}, err
		}
		now, err := cpuTime()
		if err != nil {
			return result{}, err
		}
		if least == 0 || now-start >= least && gcCycles() > cycles {
			runtime.ReadMemStats(&after)
			return result{
				cpu:       (now - start) / time.Duration(runs),
				megabytes: float64(after.TotalAlloc-before.TotalAlloc) / 1e6 / float64(runs),
				cores:     load.Cores(load.Pools(), nodes),
			}, nil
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
