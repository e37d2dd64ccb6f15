// Command bench runs Karpenter's scheduler and nodekit's in one process, on the
// same pools and pods, and prints a Markdown table of their CPU time, memory
// and cores bought. It fails if either leaves a pod unplaced, or if nodekit
// buys more cores.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/nodekit/nodekit/scheduling/internal/load"
)

type row struct {
	kind load.Kind
	pods int
}

type settings struct {
	// compareUpTo is the largest batch that Karpenter is given.
	compareUpTo int
	// least is the CPU time that each solver gets for each row, at the least.
	least time.Duration
	// podsInTurn is the number of pods that the runs of a row take turns on.
	// With as many for every size, a small batch gains nothing from the CPU's cache.
	podsInTurn int
}

func main() {
	smoke := flag.Bool("smoke", false, "run each load once, at the smallest size")
	alone := flag.Bool("alone", false, "leave Karpenter out, which takes minutes")
	flag.Parse()
	log.SetLogger(logr.Discard())

	s := settings{compareUpTo: 10_000, least: 3 * time.Second, podsInTurn: 100_000}
	var rows []row
	for _, kind := range []load.Kind{load.Plain, load.Relax, load.Topo} {
		rows = append(rows, row{kind, 1000}, row{kind, 10_000}, row{kind, 100_000})
	}
	rows = append(rows, row{load.Distinct, 5000})
	if *smoke {
		s.least, s.podsInTurn = 0, 1000
		rows = []row{{load.Plain, 1000}, {load.Relax, 1000}, {load.Topo, 1000}, {load.Distinct, 1000}}
	}
	if *alone {
		s.compareUpTo = 0
	}
	if err := printTable(context.Background(), os.Stdout, rows, s); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func printTable(ctx context.Context, w io.Writer, rows []row, s settings) error {
	const format = "| %-8s | %7v | %12s | %10s | %12s | %12s | %10s | %15s | %13v |\n"
	fmt.Fprintf(w, format, "Load", "Pods", "Karpenter ms", "nodekit ms", "Times faster", "Karpenter MB", "nodekit MB", "Karpenter cores", "nodekit cores")
	fmt.Fprintln(w, "|----------|--------:|-------------:|-----------:|-------------:|-------------:|-----------:|----------------:|--------------:|")
	for _, r := range rows {
		ours, theirs, err := compare(ctx, r, s)
		if err != nil {
			return fmt.Errorf("%s, %d pods: %w", r.kind, r.pods, err)
		}
		cpu, ratio, megabytes, cores := "", "", "", ""
		if theirs != nil {
			cpu, ratio = fmt.Sprintf("%.0f", theirs.cpu.Seconds()*1000), fmt.Sprintf("%.0f", theirs.cpu.Seconds()/ours.cpu.Seconds())
			megabytes, cores = fmt.Sprintf("%.0f", theirs.megabytes), fmt.Sprint(theirs.cores)
		}
		fmt.Fprintf(w, format, r.kind, r.pods, cpu, fmt.Sprintf("%.2f", ours.cpu.Seconds()*1000), ratio, megabytes, fmt.Sprintf("%.1f", ours.megabytes), cores, ours.cores)
		if theirs != nil && ours.cores > theirs.cores {
			return fmt.Errorf("%s, %d pods: nodekit bought more cores than Karpenter", r.kind, r.pods)
		}
	}
	return nil
}

func compare(ctx context.Context, r row, s settings) (ours result, theirs *result, err error) {
	batches := make([][]*corev1.Pod, s.podsInTurn/r.pods)
	for i := range batches {
		if batches[i], err = load.Pods(r.kind, r.pods); err != nil {
			return ours, nil, err
		}
	}
	if ours, err = measure(ctx, nodekitSolver(load.Pools()), batches, s.least); err != nil {
		return ours, nil, fmt.Errorf("nodekit: %w", err)
	}
	if r.pods > s.compareUpTo {
		return ours, nil, nil
	}
	other, err := measure(ctx, karpenterSolver(load.Pools()), batches, s.least)
	if err != nil {
		return ours, nil, fmt.Errorf("karpenter: %w", err)
	}
	return ours, &other, nil
}
