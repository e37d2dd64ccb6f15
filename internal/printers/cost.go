package printers

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/plan"
)

// dollars shows cents, and below a dollar the fractions of one that a price has.
func dollars(amount float64) string {
	if amount >= 1 {
		return fmt.Sprintf("$%.2f", amount)
	}
	return strings.TrimSuffix(strings.TrimSuffix(fmt.Sprintf("$%.4f", amount), "0"), "0")
}

func costChange(c *plan.Cost) string { return dollars(c.Before) + " -> " + dollars(c.After) }

// describeCost passes the name of each pool through show.
func describeCost(amount string, unpriced []string, show func(string) string) string {
	if len(unpriced) == 0 {
		return amount + " an hour."
	}
	names := make([]string, len(unpriced))
	for i, name := range unpriced {
		names[i] = show(name)
	}
	return amount + " an hour, without " + report.List(names) + ", whose cost is not known."
}

func planCost(p plan.Report, show func(string) string) string {
	if p.HourlyCost == nil {
		return ""
	}
	return describeCost(costChange(p.HourlyCost), p.HourlyCost.UnpricedPools, show)
}

func writeCost(w io.Writer, style Style, cost string) {
	if cost != "" {
		fmt.Fprintln(w, style.Bold("Cost:"), cost)
	}
}

func writeInstanceTypes(w io.Writer, counts map[string]int) {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, name+":"+strconv.Itoa(counts[name]))
	}
	WriteWrapped(w, "  ", strings.Join(parts, " "))
}
