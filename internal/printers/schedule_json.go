package printers

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"slices"

	"github.com/nodekit/nodekit/internal/report"
)

// ScheduleJSON writes what WriteJSON would, one workload at a time. With grouped, each
// workload has one rejection for each reason.
func ScheduleJSON(ctx context.Context, w io.Writer, s report.Schedule, grouped bool) error {
	workloads := s.Workloads
	s.Workloads = []report.ScheduledWorkload{}
	var frame bytes.Buffer
	if err := WriteJSON(&frame, s); err != nil {
		return err
	}
	const key, indent = "\n  \"workloads\": [", "    "
	head, tail, _ := bytes.Cut(frame.Bytes(), []byte(key))

	out := bufio.NewWriter(w)
	_, _ = out.Write(slices.Concat(head, []byte(key))) // a later call returns its error
	var entry bytes.Buffer
	encoder := json.NewEncoder(&entry)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent(indent, "  ")
	for i, workload := range workloads {
		if err := ctx.Err(); err != nil {
			return err
		}
		if workload.Explain != nil {
			workload.Feasible, workload.Rejected = workload.Explain()
		}
		if grouped {
			workload.Rejected = byReason(workload.Rejected)
		}
		entry.Reset()
		entry.WriteString("\n" + indent)
		if err := encoder.Encode(workload); err != nil {
			return err
		}
		entry.Truncate(entry.Len() - len("\n"))
		if i < len(workloads)-1 {
			entry.WriteString(",")
		} else {
			entry.WriteString("\n  ")
		}
		if _, err := entry.WriteTo(out); err != nil {
			return err
		}
	}
	_, _ = out.Write(tail)
	return out.Flush()
}

// byReason keeps the first rejection for each reason, and lists in it all the pools that share the reason.
func byReason(rejections []report.Rejection) []report.Rejection {
	groups := []report.Rejection{}
	for _, r := range rejections {
		i := slices.IndexFunc(groups, func(group report.Rejection) bool { return group.Reason == r.Reason })
		if i < 0 {
			i, groups = len(groups), append(groups, r)
		}
		groups[i].Pools = append(groups[i].Pools, r.Pool)
	}
	return groups
}
