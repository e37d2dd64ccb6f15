package printers

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/internal/report"
)

// A group is the findings of one cause. The first is shown in full.
type group report.Findings

// groupByCause keeps the order in which the causes first appear.
func groupByCause(findings report.Findings) (groups []group) {
	type cause struct {
		severity                  report.Severity
		rule, cause, message, fix string
	}
	index := map[cause]int{}
	for _, f := range findings {
		key := cause{severity: f.Severity, rule: f.Rule, cause: f.Cause}
		if f.Cause == "" {
			key.message, key.fix = f.Message, f.Fix
		}
		i, seen := index[key]
		// Without a pool or an object, there is nothing by which to list it.
		if !seen || f.Pool == "" && f.Object == "" {
			i, groups = len(groups), append(groups, nil)
			index[key] = i
		}
		groups[i] = append(groups[i], f)
	}
	return groups
}

func (g group) pools() []string {
	pools := sets.New[string]()
	for _, f := range g {
		pools.Insert(f.Pool)
	}
	return sets.List(pools.Delete(""))
}

// others names the findings after the first, each by what tells it from that one.
func (g group) others(show func(string) string) string {
	first, most := g[0], 20
	if first.Severity == report.Note {
		most = 5
	}
	var names []string
	for _, f := range g[1:min(len(g), most+1)] {
		name := show(cmp.Or(f.Place(), f.Field))
		switch {
		case f.Object != first.Object && f.Pool != first.Pool && f.Cause != "" && f.Pool != "":
			name = show(f.Object) + " on " + show(f.Pool)
		case f.Pool != first.Pool && f.Pool != "":
			name = "pool " + show(f.Pool)
		case f.Object != first.Object:
			name = show(f.Object)
		}
		// A fault in a file is mended there, one by one.
		if f.Cause == "" && f.File != "" && f.Place() != first.Place() && (f.Pool != first.Pool || f.Object != first.Object) {
			name += " (" + show(f.Place()) + ")"
		}
		names = append(names, name)
	}
	text := fmt.Sprintf("%d more like it: %s", len(g)-1, strings.Join(names, ", "))
	if len(g) > most+1 {
		text += fmt.Sprintf(", and %d that JSON output lists", len(g)-most-1)
	}
	return text
}
