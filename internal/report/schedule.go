package report

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Schedule is the result of the schedule command.
type Schedule struct {
	Findings  Findings            `json:"findings"`
	Workloads []ScheduledWorkload `json:"workloads"`
	Pools     []ScheduledPool     `json:"pools"`
}

// ScheduledWorkload is where one workload's pods go.
type ScheduledWorkload struct {
	Object   string `json:"object"`
	Replicas int    `json:"replicas"`
	// Feasible lists the pools where one pod fits on a node that holds only its daemons.
	Feasible []string       `json:"feasible"`
	Placed   map[string]int `json:"placed"`
	Unplaced int            `json:"unplaced"`
	Relaxed  []Relaxation   `json:"relaxed"`
	// Rejected has each pool that is not feasible, and the others too if a pod is unplaced.
	Rejected []Rejection `json:"rejected"`
}

// Relaxation is something that pods give up on a pool.
type Relaxation struct {
	Pool string `json:"pool"`
	Pods int    `json:"pods"`
	Kind string `json:"kind"`
	// Weight is that of a preference, and Taint a soft taint as key=value:Effect.
	Weight  int    `json:"weight"`
	Taint   string `json:"taint"`
	Message string `json:"message"`
}

// Rejection is why a pool does not take a pod.
type Rejection struct {
	Pool    string `json:"pool"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// ScheduledPool is the size that a pool ends at. Nodes includes NewNodes.
type ScheduledPool struct {
	Name     string `json:"name"`
	Nodes    int    `json:"nodes"`
	NewNodes int    `json:"newNodes"`
	MaxNodes int    `json:"maxNodes"`
}

// Unplaced counts the pods that have no node.
func (s Schedule) Unplaced() int {
	unplaced := 0
	for i := range s.Workloads {
		unplaced += s.Workloads[i].Unplaced
	}
	return unplaced
}

// WriteText writes the schedule for a terminal.
func (s Schedule) WriteText(w io.Writer, style Style) {
	pods, added := 0, 0
	if len(s.Workloads) > 0 {
		width := columnWidth("WORKLOAD", s.Workloads, func(w ScheduledWorkload) string { return w.Object })
		fmt.Fprintln(w, style.Bold(fmt.Sprintf("%-*s  %5s  POOLS", width, "WORKLOAD", "PODS")))
		for _, workload := range s.Workloads {
			workload.writeText(w, style, width)
			pods += workload.Replicas
		}
		fmt.Fprintln(w)
	}
	if len(s.Pools) > 0 {
		width := columnWidth("POOL", s.Pools, func(p ScheduledPool) string { return p.Name })
		fmt.Fprintln(w, style.Bold(fmt.Sprintf("%-*s  %5s  %5s  %5s", width, "POOL", "NODES", "NEW", "MAX")))
		for _, p := range s.Pools {
			fmt.Fprintf(w, "%-*s  %5d  %5d  %5d\n", width, Safe(p.Name), p.Nodes, p.NewNodes, p.MaxNodes)
			added += p.NewNodes
		}
		fmt.Fprintln(w)
	}
	WriteFindings(w, style, s.Findings)
	unplaced := s.Unplaced()
	summary := Plural(pods-unplaced, "pod") + " placed, "
	if unplaced > 0 {
		summary += style.Red(strconv.Itoa(unplaced)+" unplaced") + ", "
	}
	fmt.Fprintf(w, "%s %s%s.\n", style.Bold("Schedule:"), summary, Plural(added, "new node"))
	if len(s.Findings) > 0 {
		fmt.Fprintf(w, "%s %s.\n", style.Bold("Findings:"), s.Findings.Summary())
	}
}

// columnWidth fits the longest cell that leaves the other columns their room.
func columnWidth[T any](heading string, rows []T, cell func(T) string) int {
	const widest = 48
	width := len(heading)
	for _, row := range rows {
		if length := utf8.RuneCountInString(Safe(cell(row))); length <= widest {
			width = max(width, length)
		}
	}
	return width
}

func (s ScheduledWorkload) writeText(w io.Writer, style Style, width int) {
	var pools []string
	for _, name := range slices.Sorted(maps.Keys(s.Placed)) {
		pools = append(pools, name+":"+strconv.Itoa(s.Placed[name]))
	}
	if len(pools) == 0 {
		pools = []string{"-"}
	}
	object := Safe(s.Object)
	if utf8.RuneCountInString(object) > width {
		fmt.Fprintln(w, object)
		object = ""
	}
	WriteWrapped(w, fmt.Sprintf("%-*s  %5d  ", width, object, s.Replicas), strings.Join(pools, " "))
	for _, r := range s.Relaxed {
		WriteWrapped(w, "  ", fmt.Sprintf("%s on %s must %s", Plural(r.Pods, "pod"), r.Pool, r.Message))
	}
	switch {
	case s.Unplaced > 0:
		fmt.Fprintln(w, "  "+style.Red(Plural(s.Unplaced, "pod")+" unplaced"))
	case len(s.Placed) == 0 && len(s.Feasible) == 0:
		fmt.Fprintln(w, "  "+style.Yellow("fits no pool"))
	default:
		return
	}
	// The pools that are merely full say the most.
	rejected := slices.Clone(s.Rejected)
	slices.SortStableFunc(rejected, func(a, b Rejection) int { return s.rank(a) - s.rank(b) })
	const most = 20
	for _, r := range rejected[:min(len(rejected), most)] {
		WriteWrapped(w, "    - ", r.Message)
	}
	if len(rejected) > most {
		fmt.Fprintf(w, "    - and %d more, which -o json lists\n", len(rejected)-most)
	}
}

func (s ScheduledWorkload) rank(r Rejection) int {
	if _, feasible := slices.BinarySearch(s.Feasible, r.Pool); feasible {
		return 0
	}
	return 1
}
