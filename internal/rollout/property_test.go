package rollout_test

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/nodekit/nodekit/plan"
)

// cluster is a few small pools, what a change does to them, and what runs there.
type cluster struct {
	Pools []drawnPool
	Apps  []drawnApp
}

type drawnPool struct {
	Name string
	// Before and After are its sizes. It is deleted if After is 0.
	Before, After      int
	Upgraded           bool
	Surge, Unavailable string
}

type drawnApp struct {
	Name, Kind         string
	Replicas, MilliCPU int
	// Pool is empty for any. Rule is about its own pods, and Limit is that of its budget.
	Pool, Rule, Limit string
}

func drawCluster(t *rapid.T) (c cluster) {
	names := []string{"w", "x"}[:rapid.IntRange(1, 2).Draw(t, "pools")]
	for i, name := range names {
		p := drawnPool{Name: name, Before: rapid.IntRange(1, 3).Draw(t, "size"), Upgraded: i == 0 || rapid.Bool().Draw(t, "upgraded")}
		p.After = max(p.Before+rapid.SampledFrom([]int{0, 0, -1, 1, -3}).Draw(t, "growth"), 1-i)
		pace := rapid.SampledFrom([][2]string{{"1", "0"}, {"0", "1"}, {"1", "1"}, {"34%", "34%"}}).Draw(t, "pace")
		p.Surge, p.Unavailable = pace[0], pace[1]
		c.Pools = append(c.Pools, p)
	}
	for _, name := range []string{"web", "api", "db"}[:rapid.IntRange(1, 3).Draw(t, "apps")] {
		c.Apps = append(c.Apps, drawnApp{
			Name: name, Kind: rapid.SampledFrom([]string{"Deployment", "StatefulSet"}).Draw(t, "kind"),
			Replicas: rapid.IntRange(1, 4).Draw(t, "replicas"), MilliCPU: rapid.SampledFrom([]int{100, 1300, 1900}).Draw(t, "cpu"),
			Pool: rapid.SampledFrom(append([]string{""}, names...)).Draw(t, "pool"),
			Rule: rapid.SampledFrom([]string{"", onePerNode, spread}).Draw(t, "rule"),
			Limit: rapid.SampledFrom([]string{
				"maxUnavailable: 1", "minAvailable: 1", "minAvailable: 2", "minAvailable: 67%", "maxUnavailable: 2", "maxUnavailable: 0", "",
			}).Draw(t, "limit"),
		})
	}
	return c
}

func (c cluster) pools() (before, after []document) {
	for _, p := range c.Pools {
		before = append(before, pool(p.Name, p.Before).paced(p.Surge, p.Unavailable))
		changed := pool(p.Name, p.After).paced(p.Surge, p.Unavailable)
		if p.Upgraded {
			changed = changed.upgraded()
		}
		if p.After > 0 {
			after = append(after, changed)
		}
	}
	return before, after
}

func (a drawnApp) fields() (fields []string) {
	if a.Pool != "" {
		fields = append(fields, onPool(a.Pool))
	}
	if a.Rule != "" {
		fields = append(fields, string(document(a.Rule).with("app: web", "app: "+a.Name)))
	}
	return fields
}

func (a drawnApp) sized(d document) document { return d.with("100m", fmt.Sprintf("%dm", a.MilliCPU)) }

func (c cluster) manifests() (all []document) {
	for _, a := range c.Apps {
		all = append(all, a.sized(deployment(a.Name, a.Replicas, a.fields()...).with("Deployment", a.Kind)))
		if a.Limit != "" {
			all = append(all, budget(a.Name, a.Limit))
		}
	}
	return all
}

// drawDump returns the manifests with Nodes and Pods, or nil if the placement that it draws leaves a pod without a node.
func (c cluster) drawDump(t *rapid.T) []document {
	type host struct {
		name, pool string
		free       int
		apps       []string
	}
	all := c.manifests()
	var hosts []*host
	for _, p := range c.Pools {
		for i := range p.Before {
			all, hosts = append(all, node(p.Name, i)), append(hosts, &host{name: fmt.Sprintf("%s-set-%d", p.Name, i), pool: p.Name, free: 4000})
		}
	}
	for _, a := range c.Apps {
		for i := range a.Replicas {
			fitting := slices.DeleteFunc(slices.Clone(hosts), func(h *host) bool {
				return h.free < a.MilliCPU || a.Pool != "" && a.Pool != h.pool || a.Rule == onePerNode && slices.Contains(h.apps, a.Name)
			})
			if len(fitting) == 0 {
				return nil
			}
			h := fitting[rapid.IntRange(0, len(fitting)-1).Draw(t, "node")]
			h.free, h.apps = h.free-a.MilliCPU, append(h.apps, a.Name)
			pod := a.sized(running(a.Name, i, h.name, a.fields()...))
			if a.Kind == "StatefulSet" {
				pod = pod.with("ReplicaSet", a.Kind, a.Name+"-h", a.Name)
			}
			all = append(all, pod)
		}
	}
	return all
}

func (c cluster) analyze(t *testing.T, workloads []document) plan.Report {
	t.Helper()
	before, after := c.pools()
	return analyze(t, join(before...), join(after...), join(workloads...))
}

func blockers(report plan.Report, severities ...plan.Severity) []plan.Finding {
	return slices.DeleteFunc(slices.Clone(report.Findings), func(f plan.Finding) bool {
		return f.Rule != "rollout-blocked" || !slices.Contains(severities, f.Severity)
	})
}

func hasResult(report plan.Report, result plan.RolloutResult) bool {
	return slices.ContainsFunc(report.Pools, func(p plan.Pool) bool { return p.Rollout != nil && p.Rollout.Result == result })
}

// describe leaves out the files and lines.
func describe(report plan.Report) (lines []string) {
	for _, f := range report.Findings {
		lines = append(lines, fmt.Sprintln(f.Severity, f.Rule, f.Pool, f.Object, f.Field, f.Message, f.Fix))
	}
	for _, p := range report.Pools {
		lines = append(lines, fmt.Sprintln(p.Name, p.Rollout))
	}
	return slices.Sorted(slices.Values(lines))
}

// checkResults holds that each rollout ends with a result, and that the findings explain it.
func checkResults(t *rapid.T, report plan.Report) {
	explained := len(blockers(report, plan.SeverityError, plan.SeverityWarning)) > 0
	if explained != (hasResult(report, plan.RolloutBlocked) || hasResult(report, plan.RolloutUnknown)) {
		t.Fatalf("the results and the findings disagree: %v", describe(report))
	}
	for _, p := range report.Pools {
		certain := slices.ContainsFunc(blockers(report, plan.SeverityError), func(f plan.Finding) bool { return f.Pool == p.Name })
		switch r := p.Rollout; {
		case r == nil:
		case certain && r.Result != plan.RolloutBlocked, len(r.Steps) > 0 && r.Result == plan.RolloutCompletes:
			t.Fatalf("%s has the result %s: %v", p.Name, r.Result, describe(report))
		case slices.ContainsFunc(r.Steps, func(s plan.RolloutStep) bool { return s.Old+s.Draining+s.Starting+s.New > r.PeakNodes }):
			t.Fatalf("%s passes its peak: %+v", p.Name, r)
		}
	}
}

// An error comes from an argument, and so is checked against the rehearsals of a placement.
func TestAnErrorHoldsForEveryPlacement(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		c := drawCluster(rt)
		report := c.analyze(t, c.manifests())
		checkResults(rt, report)
		dump := c.drawDump(rt)
		if len(blockers(report, plan.SeverityError)) == 0 || dump == nil {
			return
		}
		placed := c.analyze(t, dump)
		checkResults(rt, placed)
		stopped := slices.ContainsFunc(placed.Pools, func(p plan.Pool) bool { return p.Rollout != nil && len(p.Rollout.Steps) > 0 })
		if !stopped {
			rt.Fatalf("from the manifests:\n%v\nfrom the dump:\n%v", describe(report), describe(placed))
		}
	})
}

func TestTheOrderOfTheInputDoesNotMatter(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		c := drawCluster(rt)
		workloads := c.manifests()
		if dump := c.drawDump(rt); dump != nil && rapid.Bool().Draw(rt, "dump") {
			workloads = dump
		}
		report := c.analyze(t, workloads)
		checkResults(rt, report)
		slices.Reverse(c.Pools)
		shuffled := c.analyze(t, rapid.Permutation(workloads).Draw(rt, "order"))
		if !slices.Equal(describe(report), describe(shuffled)) {
			rt.Fatalf("first:\n%v\nthen:\n%v", describe(report), describe(shuffled))
		}
	})
}

func TestALooserBudgetNeverBlocksMore(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		c := drawCluster(rt)
		a := &c.Apps[0]
		allowed := rapid.IntRange(0, a.Replicas-1).Draw(rt, "allowed")
		a.Limit = fmt.Sprint("maxUnavailable: ", allowed)
		strict := c.analyze(t, c.manifests())
		a.Limit = fmt.Sprint("maxUnavailable: ", allowed+1)
		loose := c.analyze(t, c.manifests())
		if len(blockers(loose, plan.SeverityError)) > len(blockers(strict, plan.SeverityError)) {
			rt.Fatalf("strict:\n%v\nloose:\n%v", describe(strict), describe(loose))
		}
		ofOwnBudget := func(f plan.Finding) bool { return f.Object == "PodDisruptionBudget/default/"+a.Name }
		if allowed+1 == a.Replicas && slices.ContainsFunc(blockers(loose, plan.SeverityError, plan.SeverityWarning), ofOwnBudget) {
			rt.Fatalf("a budget that lets all its pods go blocks: %v", describe(loose))
		}
	})
}
