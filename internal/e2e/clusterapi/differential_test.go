package clusterapi_test

import (
	"flag"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nodekit/nodekit/internal/testenv/capienv"
	"github.com/nodekit/nodekit/plan"
)

var (
	firstSeed = flag.Uint64("clusterapi.seed", 0, "the seed of the first random edit")
	seeds     = flag.Uint64("clusterapi.edits", 6, "how many random edits to give the real controllers")
	replay    = flag.Bool("clusterapi.recorded", false, "give them the recorded edits too")
)

// outcome is what an edit does to a pool.
type outcome string

const (
	kept     outcome = "kept"
	replaced outcome = "replaced"
	// held means that nothing is replaced until a hold is released, or a preflight check passes.
	held    outcome = "held"
	created outcome = "created"
	deleted outcome = "deleted"
	// stopped is for a whole edit that is refused, or that no controller can act on.
	stopped outcome = "stopped"
)

// outcomes are by the pool's name. A stopped edit has the one key "".
type outcomes map[string]outcome

func planned(report plan.Report) outcomes {
	has := func(pool string, severity plan.Severity, rules ...string) bool {
		return slices.ContainsFunc(report.Findings, func(f plan.Finding) bool {
			return (pool == "" || f.Pool == pool) && f.Severity == severity && slices.Contains(rules, f.Rule)
		})
	}
	// Where nodekit's own rules and the webhook find the same fault, plan reports only its own rule.
	if has("", plan.SeverityError, "edit-refused", "reference-missing", "taint-key", "taint-effect", "label-value", "wrong-type") {
		return outcomes{"": stopped}
	}
	if hasMessage(report.Findings, "under server-side apply") { // which is how the test applies
		return outcomes{"": stopped}
	}
	result := outcomes{}
	for _, pool := range report.Pools {
		switch pool.Action {
		case plan.ActionCreate:
			result[pool.Name] = created
		case plan.ActionDelete:
			result[pool.Name] = deleted
		case plan.ActionReplace:
			result[pool.Name] = replaced
			if has(pool.Name, plan.SeverityWarning, "rollout-held") || has(pool.Name, plan.SeverityError, "version-skew") {
				result[pool.Name] = held
			}
		default:
			// Plan says unknown for the end of a hold, and for a template that is edited under its old name.
			// In a pool that was just created, neither replaces a node.
			result[pool.Name] = kept
		}
	}
	return result
}

func TestPlanAgreesWithTheControllers(t *testing.T) {
	// A finished case still costs the server a little, so a long run starts a new one now and then.
	const casesPerServer, casesAtOnce = 50, 10
	var scenarios []scenario
	if *replay {
		for _, name := range slices.Sorted(maps.Keys(recorded)) {
			r := recorded[name]
			scenarios = append(scenarios, scenario{name, r.base, []string{r.before}, []string{r.after}})
		}
	}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		scenarios = append(scenarios, generate(seed))
	}
	var lock sync.Mutex
	counts := map[outcome]int{}
	for first := 0; first < len(scenarios); first += casesPerServer {
		t.Run(fmt.Sprint("server ", first/casesPerServer), func(t *testing.T) {
			env := capienv.Start(t, capienv.Options{Light: true})
			var running sync.WaitGroup
			slots := make(chan struct{}, casesAtOnce)
			for i := first; i < min(first+casesPerServer, len(scenarios)); i++ {
				slots <- struct{}{}
				running.Go(func() {
					defer func() { <-slots }()
					t.Run(scenarios[i].name, func(t *testing.T) {
						for _, real := range compare(t, env, scenarios[i]) {
							lock.Lock()
							counts[real]++
							lock.Unlock()
						}
					})
				})
			}
			running.Wait()
		})
	}
	t.Logf("outcomes: %v", counts)
}

var otherMinor = regexp.MustCompile(`\$machine/version = v1\.3[^3]`)

func compare(t *testing.T, env *capienv.Env, s scenario) outcomes {
	edits := strings.Join(s.after, " ; ")
	defer func() {
		if t.Failed() {
			t.Logf("base: %s\nbefore: %s\nafter: %s", s.base, strings.Join(s.before, " ; "), edits)
		}
	}()
	before := load(t, s.base).edit(t, s.before...)
	// A preflight check acts only when Machines are created.
	cluster := &realCluster{t: t, env: env, namespace: s.name, withMachines: otherMinor.MatchString(edits)}
	cluster.create(before)
	if strings.Contains(edits, "$now") {
		time.Sleep(2 * time.Second) // dates have whole seconds, and this one must be later than the MachineSet's creation
		edits = strings.ReplaceAll(edits, "$now", time.Now().Add(-time.Second).UTC().Format(time.RFC3339))
	}
	after := before.edit(t, edits)
	report := analyze(t, before, after)
	real, why := cluster.update(before, after)
	if got := planned(report); !maps.Equal(got, real) {
		t.Errorf("plan says %v, and the controllers %v %v\n%+v", got, real, why, report.Findings)
	}
	return real
}
