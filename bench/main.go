// Command bench runs Karpenter's scheduler and nodekit's in one process, on the
// same pools and pods, and prints Markdown tables of their CPU time and of what
// they buy. It fails if either leaves a pod unplaced or breaks a rule, or if
// nodekit pays more.
//
// With -loads it runs the priced loads of a folder, in the format of [loadFile].
// Without, it runs the synthetic loads, and priced ones that it generates.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime/pprof"
	"slices"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/nodekit/nodekit/scheduling"
)

// A problem is one batch of pods for an empty cluster.
type problem struct {
	name  string
	pools []scheduling.Pool
	size  int
	// pods returns new objects on each call.
	pods func() ([]*corev1.Pod, error)
	// bound is a proven lower bound on the price. It is zero for pools without prices.
	bound float64
}

type settings struct {
	// compareUpTo is the largest batch that Karpenter is given.
	compareUpTo int
	// minCPUTime is the least CPU time that each solver runs for on each load.
	minCPUTime time.Duration
	// podsPerLoad is the total size of the copies of a load that the runs cycle through.
	// It is the same for every load, so that a small batch gains nothing from the CPU's cache.
	podsPerLoad int
}

func main() {
	log.SetLogger(logr.Discard())
	if err := run(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) (err error) {
	s := settings{compareUpTo: 10_000, podsPerLoad: 100_000}
	folder := flag.String("loads", "", "run the loads in this `folder`'s JSON files")
	only := flag.String("run", "", "run only the loads whose name/pods, such as topo/1000, matches this `regexp`")
	alone := flag.Bool("alone", false, "leave Karpenter out, which takes minutes")
	smoke := flag.Bool("smoke", false, "run only loads of up to 1,000 pods, once each")
	profile := flag.String("cpuprofile", "", "write a CPU profile to this `file`")
	flag.DurationVar(&s.minCPUTime, "time", 3*time.Second, "CPU time for each solver and load, at the least; 0 runs each once")
	flag.Parse()
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q: give a folder with -loads", flag.Arg(0))
	}
	pattern, err := regexp.Compile(*only)
	if err != nil {
		return fmt.Errorf("-run: %w", err)
	}
	if *smoke || s.minCPUTime == 0 {
		s.minCPUTime, s.podsPerLoad = 0, 0
	}
	if *alone {
		s.compareUpTo = 0
	}

	var synthetic, priced []problem
	if *folder == "" {
		synthetic, priced = syntheticLoads(), pricedLoads()
	} else if priced, err = readLoads(*folder); err != nil {
		return err
	}
	skipped := func(p problem) bool {
		return !pattern.MatchString(fmt.Sprintf("%s/%d", p.name, p.size)) || *smoke && p.size > 1000
	}
	synthetic, priced = slices.DeleteFunc(synthetic, skipped), slices.DeleteFunc(priced, skipped)
	if len(synthetic)+len(priced) == 0 {
		return errors.New("no load is selected")
	}
	if *profile != "" {
		stop, failure := startProfile(*profile)
		if failure != nil {
			return failure
		}
		defer func() { err = errors.Join(err, stop()) }()
	}
	return errors.Join(printCores(ctx, os.Stdout, synthetic, s), printPrices(ctx, os.Stdout, priced, s))
}

func startProfile(path string) (stop func() error, err error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	if err := pprof.StartCPUProfile(file); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return func() error {
		pprof.StopCPUProfile()
		return file.Close()
	}, nil
}

// compare measures both sides. Karpenter's result is nil if it was left out.
func compare(ctx context.Context, p problem, s settings) (ours result, theirs *result, err error) {
	batches := make([][]*corev1.Pod, max(1, s.podsPerLoad/p.size))
	for i := range batches {
		if batches[i], err = p.pods(); err != nil {
			return ours, nil, err
		}
	}
	ours, err = measure(ctx, nodekitSolver(p.pools), batches, s.minCPUTime)
	if err == nil {
		err = errors.Join(checkPods(ours.nodes, p), checkMaxNodes(ours.nodes, p.pools))
	}
	if err != nil {
		return ours, nil, fmt.Errorf("%s, %d pods: nodekit: %w", p.name, p.size, err)
	}
	if p.size > s.compareUpTo {
		return ours, nil, nil
	}
	other, err := measure(ctx, karpenterSolver(p.pools), batches, s.minCPUTime)
	if err == nil {
		err = checkPods(other.nodes, p)
	}
	if err != nil {
		return ours, nil, fmt.Errorf("%s, %d pods: Karpenter: %w", p.name, p.size, err)
	}
	return ours, &other, nil
}
