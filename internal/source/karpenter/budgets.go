package karpenter

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source/poolspec"
)

const (
	defaultBudget = "10%"
	reasonDrifted = "Drifted"
)

var (
	reasons  = []string{"Underutilized", "Empty", reasonDrifted}
	policies = []string{"WhenEmptyOrUnderutilized", "WhenEmpty", "Balanced"}

	nodesPattern = regexp.MustCompile(`^([0-9]+|([0-9]{1,2}|100)%)$`)
	// A window is in whole hours and minutes, as cron is.
	windowPattern = regexp.MustCompile(`^([0-9]+h|[0-9]+m|[0-9]+h[0-9]+m)(0s)?$`)
)

// budget is a disruption budget that applies to drift.
type budget struct {
	at    report.Location
	nodes intstr.IntOrString
	// schedule is nil for one that is always active.
	schedule cron.Schedule
	window   time.Duration
}

func (p *pool) readDisruption() {
	disruption := p.fields(p.spec.Get("disruption"), "consolidateAfter", "consolidationPolicy", "budgets")
	after, policy, list := disruption.Get("consolidateAfter"), disruption.Get("consolidationPolicy"), disruption.Get("budgets")
	p.readDuration(after, "0s", report.InPlace)
	if after.Absent() && !disruption.Absent() { // a patch to a stored NodePool keeps the one that it has
		after.Report(report.Warning, rules.InvalidValue,
			"the API server creates no NodePool whose disruption lacks consolidateAfter", "add consolidateAfter: 0s, which is the default without disruption")
	}
	if policy.Absent() {
		p.set(policy, policies[0], report.InPlace)
	} else {
		p.set(policy, oneOf(policy, policies), report.InPlace)
	}

	var texts []string
	if list.Absent() {
		texts, p.budgets = []string{defaultBudget}, []budget{{at: list.Location(), nodes: intstr.FromString(defaultBudget)}}
	}
	checkCount(list, 50, "budgets")
	for _, item := range list.Items(`a list: [{nodes: "10%"}]`) {
		texts = append(texts, p.readBudget(p.fields(item, "nodes", "reasons", "schedule", "duration")))
	}
	p.set(list, "["+strings.Join(texts, "; ")+"]", report.InPlace)
}

func oneOf(v poolspec.Value, known []string) string {
	text := v.Scalar()
	if !slices.Contains(known, text) {
		v.Fail(rules.InvalidValue, "Karpenter does not know "+rules.Quote(text), "write one of "+strings.Join(known, ", "))
	}
	return text
}

// readBudget returns the budget in short.
func (p *pool) readBudget(item poolspec.Value) string {
	text := defaultBudget
	if nodes := item.Get("nodes"); !nodes.Absent() {
		if text = nodes.Text(); !nodesPattern.MatchString(text) {
			nodes.Fail(rules.InvalidValue, "Karpenter refuses the budget "+rules.Quote(text), `write a number of nodes, or a percentage up to 100: "2" or "10%"`)
		}
	}
	b := budget{at: item.Get("nodes").Location(), nodes: intstr.FromString(text)}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		b.nodes = intstr.FromInt32(int32(min(max(n, 0), math.MaxInt32)))
	}

	var named []string
	for _, reason := range item.Get("reasons").Items("a list: [Drifted]") {
		name := oneOf(reason, reasons)
		if slices.Contains(named, name) {
			reason.Fail(rules.InvalidValue, "Karpenter refuses a reason that is listed twice", "remove one of the two")
		}
		named = append(named, name)
	}
	forAll := item.Get("reasons").Absent()
	if !forAll {
		text += " for [" + strings.Join(slices.Sorted(slices.Values(named)), ", ") + "]"
	}

	switch schedule, window := item.Get("schedule"), item.Get("duration"); {
	case schedule.Absent() != window.Absent():
		item.Fail(rules.InvalidValue, "a budget needs both schedule and duration, or neither", "add the one that is missing")
	case !schedule.Absent():
		b.schedule, b.window = readSchedule(schedule), duration(window, windowPattern, "write hours and minutes, such as 8h or 1h30m")
		text += " for " + formatDuration(b.window) + " from " + schedule.Node.Value()
	}
	if forAll || slices.Contains(named, reasonDrifted) {
		p.budgets = append(p.budgets, b)
	}
	return text
}

func readSchedule(v poolspec.Value) cron.Schedule {
	const fix = `write five cron fields, in UTC, such as "0 9 * * mon-fri", or a name such as @daily`
	text := v.Scalar()
	schedule, err := cron.ParseStandard("TZ=UTC " + text)
	switch {
	case err != nil:
		v.Fail(rules.InvalidValue, "Karpenter cannot use the schedule "+rules.Quote(text)+": "+err.Error(), fix)
	case strings.HasPrefix(strings.TrimSpace(text), "@") && (strings.HasPrefix(text, "@every") || text[0] != '@'):
		v.Fail(rules.InvalidValue, "Karpenter refuses the schedule "+rules.Quote(text), fix)
	}
	return schedule
}

// isActive reports whether a window of the budget holds a time. As in Karpenter, a date that never comes always does.
func (b *budget) isActive(now time.Time) bool {
	return b.schedule == nil || !b.schedule.Next(now.UTC().Add(-b.window)).After(now)
}

func (b *budget) isZero() bool {
	allowed, err := intstr.GetScaledValueFromIntOrPercent(&b.nodes, 1, true)
	return err == nil && allowed == 0
}

// endOfZeroBudgets returns the first time from now at which no budget of 0 is active, if one comes within a year.
func endOfZeroBudgets(budgets []budget, now time.Time) (end time.Time, found bool) {
	const mostWindows = 20_000
	end = now.UTC()
	for range mostWindows {
		i := slices.IndexFunc(budgets, func(b budget) bool { return b.isZero() && b.isActive(end) })
		if i < 0 {
			return end, true
		}
		b := &budgets[i]
		if b.schedule == nil || end.After(now.AddDate(1, 0, 0)) {
			break
		}
		start := b.schedule.Next(end.Add(-b.window))
		if start.IsZero() {
			break
		}
		end = start.Add(b.window)
	}
	return end, false
}
