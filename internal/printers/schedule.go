package printers

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
)

// ScheduleText writes the schedule for a terminal.
func ScheduleText(w io.Writer, style Style, s report.Schedule) {
	pods, added := 0, 0
	if len(s.Workloads) > 0 {
		width := columnWidth("WORKLOAD", s.Workloads, func(w report.ScheduledWorkload) string { return w.Object })
		fmt.Fprintln(w, style.Bold(fmt.Sprintf("%-*s  %5s  POOLS", width, "WORKLOAD", "PODS")))
		for _, workload := range s.Workloads {
			writeWorkload(w, style, workload, width)
			pods += workload.Replicas
		}
		fmt.Fprintln(w)
	}
	if len(s.Pools) > 0 {
		writePools(w, style, s.Pools, s.HourlyCost != nil)
		for _, p := range s.Pools {
			added += p.NewNodes
		}
		fmt.Fprintln(w)
	}
	writeGroups(w, style, groupByCause(s.Findings))
	unplaced := s.Unplaced()
	summary := report.Plural(pods-unplaced, "pod") + " placed, "
	if unplaced > 0 {
		summary += style.Red(strconv.Itoa(unplaced)+" unplaced") + ", "
	}
	fmt.Fprintf(w, "%s %s%s.\n", style.Bold("Schedule:"), summary, report.Plural(added, "new node"))
	if s.HourlyCost != nil {
		writeCost(w, style, describeCost(dollars(*s.HourlyCost), s.UnpricedPools, report.Safe))
	}
	if len(s.Findings) > 0 {
		fmt.Fprintf(w, "%s %s.\n", style.Bold("Findings:"), CountFindings(s.Findings))
	}
	writeCoverage(w, style, s.Coverage)
}

func writePools(w io.Writer, style Style, pools []report.ScheduledPool, priced bool) {
	width := columnWidth("POOL", pools, func(p report.ScheduledPool) string { return p.Name })
	const row = "%-*s  %5v  %5v  %5v  %-12s  %-12s  %s"
	gpus := ""
	if slices.ContainsFunc(pools, func(p report.ScheduledPool) bool { return p.GPUs.Allocatable > 0 }) {
		gpus = "GPU"
	}
	fmt.Fprintln(w, style.Bold(strings.TrimSpace(fmt.Sprintf(row, width, "POOL", "NODES", "NEW", "MAX", "CPU", "MEMORY", gpus))))
	for _, p := range pools {
		most := strconv.Itoa(p.MaxNodes)
		if p.MaxNodes == nodepool.Unlimited {
			most = "-"
		}
		line := fmt.Sprintf(row, width, report.Safe(p.Name), p.Nodes, p.NewNodes, most, bar(p.CPU), bar(p.Memory), bar(p.GPUs))
		fmt.Fprintln(w, strings.TrimRight(line, " "))
		if len(p.InstanceTypes) > 0 && (priced || p.MaxNodes == nodepool.Unlimited) {
			writeInstanceTypes(w, p.InstanceTypes)
		}
	}
}

// bar draws how full a resource is, in 12 columns. It is empty where there is none.
func bar(usage report.Usage) string {
	const cells = 7
	if usage.Allocatable == 0 {
		return ""
	}
	share := usage.Requested / usage.Allocatable
	full := int(math.Round(min(share, 1) * cells))
	return fmt.Sprintf("%s%s %3.0f%%", strings.Repeat("█", full), strings.Repeat("░", cells-full), min(share*100, 999))
}

// columnWidth fits the longest cell that leaves the other columns their room.
func columnWidth[T any](heading string, rows []T, cell func(T) string) int {
	const widest = 48
	width := len(heading)
	for _, row := range rows {
		if length := utf8.RuneCountInString(report.Safe(cell(row))); length <= widest {
			width = max(width, length)
		}
	}
	return width
}

func writeWorkload(w io.Writer, style Style, s report.ScheduledWorkload, width int) {
	var pools []string
	for _, name := range slices.Sorted(maps.Keys(s.Placed)) {
		pools = append(pools, name+":"+strconv.Itoa(s.Placed[name]))
	}
	if len(pools) == 0 {
		pools = []string{"-"}
	}
	object := report.Safe(s.Object)
	if utf8.RuneCountInString(object) > width {
		fmt.Fprintln(w, object)
		object = ""
	}
	WriteWrapped(w, fmt.Sprintf("%-*s  %5d  ", width, object, s.Replicas), strings.Join(pools, " "))
	for _, r := range s.Relaxed {
		WriteWrapped(w, "  ", fmt.Sprintf("%s on %s must %s", report.Plural(r.Pods, "pod"), r.Pool, r.Message))
	}
	switch {
	case s.Unplaced > 0:
		fmt.Fprintln(w, "  "+style.Red(report.Plural(s.Unplaced, "pod")+" unplaced"))
	case len(s.Placed) == 0 && len(s.Feasible) == 0:
		fmt.Fprintln(w, "  "+style.Yellow("fits no pool"))
	default:
		return
	}
	// The pools that are merely full say the most.
	rejected := slices.Clone(s.Rejected)
	slices.SortStableFunc(rejected, func(a, b report.Rejection) int { return rank(s, a) - rank(s, b) })
	const most = 20
	reasons := joinRejections(rejected)
	for _, reason := range reasons[:min(len(reasons), most)] {
		WriteWrapped(w, "    - ", reason)
	}
	if len(reasons) > most {
		fmt.Fprintf(w, "    - and %d more, which -o json lists\n", len(reasons)-most)
	}
}

// joinRejections words each reason once, with the pools that share it.
func joinRejections(rejected []report.Rejection) (reasons []string) {
	var firsts []report.Rejection
	pools := map[string][]string{}
	for _, r := range rejected {
		key := cmp.Or(r.Why, r.Message)
		if pools[key] == nil {
			firsts = append(firsts, r)
		}
		pools[key] = append(pools[key], r.Pool)
	}
	for _, r := range firsts {
		if names := pools[r.Why]; len(names) > 1 {
			r.Message = "each of " + report.List(names) + " " + r.Why
		}
		reasons = append(reasons, r.Message)
	}
	return reasons
}

func rank(s report.ScheduledWorkload, r report.Rejection) int {
	if _, feasible := slices.BinarySearch(s.Feasible, r.Pool); feasible {
		return 0
	}
	return 1
}
