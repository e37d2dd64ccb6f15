package rollout

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/plan"
)

var (
	firstSeed = flag.Int("rollouts.first", 0, "the seed of the first generated rollout")
	seeds     = flag.Int("rollouts", 0, "how many generated rollouts with a definite verdict to perform, in place of the usual handful")
)

type verdict string

const (
	passes  verdict = "passes"
	warns   verdict = "warns"
	blocked verdict = "is blocked"
)

// predict returns plan's verdict on the drains, and the findings behind it.
func predict(t *testing.T, s *scenario, workloads string) (verdict, []plan.Finding) {
	t.Helper()
	dir := t.TempDir()
	input := func(name, text string) plan.Input {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return plan.Files(path)
	}
	report, err := plan.Analyze(t.Context(), input("before.yaml", s.poolsYAML(before)), input("after.yaml", s.poolsYAML(after)),
		plan.Options{Workloads: input("workloads.yaml", workloads)})
	if err != nil {
		t.Fatalf("%s: %v", s.name, err)
	}
	found := slices.DeleteFunc(report.Findings, func(f plan.Finding) bool { return f.Rule != "rollout-blocked" })
	switch {
	case len(found) > 0 && found[0].Severity == "error":
		return blocked, found
	case len(found) > 0:
		return warns, found
	}
	if !slices.ContainsFunc(report.Pools, func(p plan.Pool) bool { return p.Rollout != nil && p.Rollout.Result == "completes" }) {
		t.Fatalf("%s: no finding, and no rollout that completes: %+v", s.name, report)
	}
	return passes, nil
}

// check compares a real outcome with plan's verdict, once from the manifests and once from a dump of the cluster.
// It returns a definite verdict (passes or blocked) if either input gives one.
func check(t *testing.T, s *scenario, real outcome, tally map[string]int) verdict {
	t.Helper()
	inputs := map[string]string{"dump": real.Dump}
	if !s.hasUnreadyPods() {
		inputs["manifests"] = s.workloadsYAML()
	}
	result := warns
	for name, workloads := range inputs {
		predicted, findings := predict(t, s, workloads)
		tally[fmt.Sprintf("from the %s, it %s; finished: %t", name, predicted, real.Finished)]++
		if predicted == warns {
			continue
		}
		result = predicted
		if real.Finished != (predicted == passes) {
			t.Errorf("%s: from the %s, it %s, but finished: %t\n%+v\n%+v\n%s", s.name, name, predicted, real.Finished, *s, findings, real.End)
		}
	}
	return result
}

// A repair is a rollout that plan calls blocked, and the edit that its fix asks for.
type repair struct {
	fix string
	// strategy is maxSurge and maxUnavailable.
	strategy [2]string
	// newCPU is the size of the new node, if it is not that of the old one.
	newCPU int
	broken app
	edit   func(*scenario)
}

func (r repair) scenario(name string, repaired bool) *scenario {
	old := machines{1, 2, "z1", oldVersion}
	updated := old
	updated.version, updated.cpu = newVersion, cmp.Or(r.newCPU, old.cpu)
	r.broken.name, r.broken.kind, r.broken.budgets = "app", "Deployment", slices.Clone(r.broken.budgets)
	s := &scenario{name, []pool{{name: "a", before: old, after: updated, surge: r.strategy[0], unavailable: r.strategy[1]}}, []app{r.broken}}
	if repaired {
		r.edit(s)
	}
	return s
}

var repairs = []repair{
	{
		fix: "run 2 replicas", broken: app{replicas: 1, budgets: []string{"minAvailable: 1"}},
		edit: func(s *scenario) { s.apps[0].replicas = 2 },
	},
	{
		fix:    "set nodeTaintsPolicy: Honor",
		broken: app{replicas: 4, spread: corev1.LabelHostname, budgets: []string{"maxUnavailable: 1"}},
		edit:   func(s *scenario) { s.apps[0].honorTaints = true },
	},
	{
		fix: "{maxSurge: 1, maxUnavailable: 0}", strategy: [2]string{"0", "1"},
		broken: app{replicas: 2, budgets: []string{"minAvailable: 1"}},
		edit:   func(s *scenario) { s.pools[0].surge, s.pools[0].unavailable = "1", "0" },
	},
	{
		fix: "set maxUnavailable: 1 in place of minAvailable 67%", broken: app{replicas: 3, budgets: []string{"minAvailable: 67%"}},
		edit: func(s *scenario) { s.apps[0].budgets = []string{"maxUnavailable: 1"} },
	},
	{
		fix: "delete all but one", broken: app{replicas: 2, budgets: []string{"maxUnavailable: 1", "minAvailable: 1"}},
		edit: func(s *scenario) { s.apps[0].budgets = s.apps[0].budgets[:1] },
	},
	{
		fix: "unhealthyPodEvictionPolicy: AlwaysAllow", broken: app{replicas: 1, unready: true, budgets: []string{"maxUnavailable: 1"}},
		edit: func(s *scenario) { s.apps[0].budgets[0] += ", unhealthyPodEvictionPolicy: AlwaysAllow" },
	},
	{
		fix: "remove the label", broken: app{replicas: 1, drainLabel: "wait-completed"},
		edit: func(s *scenario) { s.apps[0].drainLabel = "" },
	},
	{
		fix: "set its behavior to Drain", broken: app{replicas: 1, drainRule: "{behavior: WaitCompleted}"},
		edit: func(s *scenario) { s.apps[0].drainRule = "{behavior: Drain}" },
	},
	{
		fix: "add nodes that the pod fits", newCPU: 1, broken: app{replicas: 3, milliCPU: 600, budgets: []string{"minAvailable: 2"}},
		edit: func(s *scenario) { s.pools[0].after.replicas = 3 },
	},
}

// choose generates scenarios until some number have a definite verdict, a third of them blocked.
// It keeps a few of the others: those with a warning, and those that only a dump can decide.
func choose(t *testing.T, definite int) (scenarios []*scenario) {
	wanted := map[verdict]int{blocked: definite / 3, passes: definite - definite/3, warns: definite / 10}
	for seed := *firstSeed; wanted[blocked]+wanted[passes] > 0; seed++ {
		s := generate(seed)
		if s.machines() > 4 && seed%5 != 0 { // each costs a second of CPU
			continue
		}
		predicted := warns
		if !s.hasUnreadyPods() {
			predicted, _ = predict(t, s, s.workloadsYAML())
		}
		if wanted[predicted] > 0 {
			wanted[predicted]--
			scenarios = append(scenarios, s)
		}
	}
	return scenarios
}

// A rollout that plan calls blocked with an error never finishes, and one that it passes always does.
// Each fix that it suggests makes a stuck rollout finish. "make rollouts" runs the long version.
func TestRealRolloutsAgree(t *testing.T) {
	generated, tried := choose(t, cmp.Or(*seeds, 3)), repairs[:2]
	if *seeds > 0 {
		tried = repairs
	}
	scenarios := slices.Clone(generated)
	for i, r := range tried {
		scenarios = append(scenarios, r.scenario(fmt.Sprintf("broken%d", i), false), r.scenario(fmt.Sprintf("repaired%d", i), true))
	}
	outcomes := performAll(t, scenarios)

	tally, verdicts := map[string]int{}, map[verdict]int{}
	for i, s := range generated {
		t.Logf("%+v: finished: %t", *s, outcomes[i].Finished)
		if outcomes[i].Started {
			verdicts[check(t, s, outcomes[i], tally)]++
		}
	}
	for _, line := range slices.Sorted(maps.Keys(tally)) {
		t.Logf("%4d %s", tally[line], line)
	}
	t.Logf("of %d rollouts: %v", len(generated), verdicts)
	if verdicts[passes] == 0 || 3*verdicts[blocked] < verdicts[passes] { // or the test proves little
		t.Error("the definite verdicts should be of both kinds, and at least a quarter of them blocked")
	}

	for i, r := range tried {
		at := len(generated) + 2*i
		broken, repaired := outcomes[at], outcomes[at+1]
		_, findings := predict(t, scenarios[at], broken.Dump)
		if broken.Finished || len(findings) != 1 || !strings.Contains(findings[0].Fix, r.fix) {
			t.Errorf("before the fix %q: finished: %t, with the findings %+v", r.fix, broken.Finished, findings)
		}
		if predicted, findings := predict(t, scenarios[at+1], repaired.Dump); !repaired.Finished || predicted != passes {
			t.Errorf("after the fix %q: finished: %t, with the findings %+v\n%s", r.fix, repaired.Finished, findings, repaired.End)
		}
	}
}
