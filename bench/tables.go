package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
)

// printCores compares the cores bought, for pools without prices.
func printCores(ctx context.Context, w io.Writer, problems []problem, s settings) error {
	if len(problems) == 0 {
		return nil
	}
	const format = "| %-8s | %7v | %12s | %10s | %12s | %12s | %10s | %15s | %13v |\n"
	fmt.Fprintf(w, format, "Load", "Pods", "Karpenter ms", "nodekit ms", "Times faster",
		"Karpenter MB", "nodekit MB", "Karpenter cores", "nodekit cores")
	fmt.Fprintln(w, "|---|--:|--:|--:|--:|--:|--:|--:|--:|")
	var errs []error
	for _, p := range problems {
		ours, theirs, err := compare(ctx, p, s)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		var megabytes, cores string
		if theirs != nil {
			megabytes, cores = fmt.Sprintf("%.0f", theirs.megabytes), fmt.Sprint(theirs.cores())
			if ours.cores() > theirs.cores() {
				errs = append(errs, fmt.Errorf("%s, %d pods: nodekit bought more cores than Karpenter", p.name, p.size))
			}
		}
		theirTime, ourTime, ratio := times(ours, theirs)
		fmt.Fprintf(w, format, p.name, p.size, theirTime, ourTime, ratio,
			megabytes, fmt.Sprintf("%.1f", ours.megabytes), cores, ours.cores())
	}
	fmt.Fprintln(w)
	return errors.Join(errs...)
}

// printPrices compares the price paid with the lower bound.
func printPrices(ctx context.Context, w io.Writer, problems []problem, s settings) error {
	if len(problems) == 0 {
		return nil
	}
	const format = "| %-18s | %6v | %5v | %12s | %10s | %12s | %10s | %10s | %15s | %13s |\n"
	fmt.Fprintf(w, format, "Load", "Pods", "Types", "Karpenter ms", "nodekit ms", "Times faster",
		"Bound", "Our cost", "Karpenter above", "nodekit above")
	fmt.Fprintln(w, "|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|")
	// rounding allows for sums in another order, and for a bound given to four places.
	const rounding = 1e-4
	var errs []error
	var ourExcess, theirExcess []float64
	for _, p := range problems {
		ours, theirs, err := compare(ctx, p, s)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		if ours.cost() < p.bound-rounding {
			errs = append(errs, fmt.Errorf("%s: the lower bound %g is above the cost %g", p.name, p.bound, ours.cost()))
		}
		above := func(r *result, all *[]float64) string {
			if r == nil {
				return ""
			}
			percent := 100 * (r.cost()/p.bound - 1)
			*all = append(*all, percent)
			return fmt.Sprintf("%.1f%%", percent)
		}
		if theirs != nil && ours.cost() > theirs.cost()+rounding {
			errs = append(errs, fmt.Errorf("%s, %d pods: nodekit paid more than Karpenter", p.name, p.size))
		}
		types := 0
		for _, pool := range p.pools {
			types += len(pool.InstanceTypes)
		}
		theirTime, ourTime, ratio := times(ours, theirs)
		fmt.Fprintf(w, format, p.name, p.size, types, theirTime, ourTime, ratio,
			fmt.Sprintf("%.2f", p.bound), fmt.Sprintf("%.2f", ours.cost()), above(theirs, &theirExcess), above(&ours, &ourExcess))
	}
	fmt.Fprintln(w)
	summarize(w, "nodekit", ourExcess)
	summarize(w, "Karpenter", theirExcess)
	return errors.Join(errs...)
}

func times(ours result, theirs *result) (theirTime, ourTime, ratio string) {
	ourTime = fmt.Sprintf("%.2f", ours.cpu.Seconds()*1000)
	if theirs == nil {
		return "", ourTime, ""
	}
	return fmt.Sprintf("%.0f", theirs.cpu.Seconds()*1000), ourTime, fmt.Sprintf("%.0f", theirs.cpu.Seconds()/ours.cpu.Seconds())
}

func summarize(w io.Writer, who string, percents []float64) {
	n := len(percents)
	if n == 0 {
		return
	}
	slices.Sort(percents)
	median := (percents[(n-1)/2] + percents[n/2]) / 2
	fmt.Fprintf(w, "%s pays %.1f%% to %.1f%% above the bound, with a median of %.1f%%.\n", who, percents[0], percents[n-1], median)
}
