package ssa_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/csaupgrade"
	"pgregory.net/rapid"

	"github.com/nodekit/nodekit/ssa"
)

// The twin test gives an old object and a twin, born in the two-manager layout by plain
// applies, the same random writes. A migration is right if the two never differ.

// method is one way to migrate, with the outcomes of its runs.
type method struct {
	name string
	opts ssa.Options
	// exact makes any difference from the twin fail the test.
	exact bool
	// erased starts from an object whose entries were lost, so that before-first-apply owns it.
	erased     bool
	csaupgrade bool
	outcomes   map[string]int
}

const (
	outcomeSame  = "same as twin"
	outcomeLost  = "data lost"
	outcomeStale = "stale field left"
	outcomeError = "only one refused"
)

func (c *cluster) testTwin(t *testing.T) {
	setFlag(t, "rapid.steps", "6")
	setDefaultChecks(t, "20")
	options := func(strategy ssa.Strategy, offline bool) ssa.Options {
		opts := ssa.MachineSetOptions(strategy)
		opts.InProgressAnnotation, opts.Offline = "", offline
		return opts
	}
	methods := []*method{
		{name: "selective", opts: options(ssa.StrategySelective, false), exact: true},
		{name: "selective, from before-first-apply", opts: options(ssa.StrategySelective, false), exact: true, erased: true},
		{name: "selective, offline", opts: options(ssa.StrategySelective, true)},
		{name: "orphan", opts: options(ssa.StrategyOrphan, false)},
		{name: "csaupgrade", opts: options(ssa.StrategyWhole, false), csaupgrade: true},
	}
	for _, k := range methods {
		k.outcomes = map[string]int{}
	}
	rapid.Check(t, func(t *rapid.T) {
		w := c.newTwinRun(t, methods)
		for range rapid.IntRange(1, 3).Draw(t, "early writes") {
			w.provide(t)
		}
		t.Repeat(map[string]func(*rapid.T){"provide": w.provide, "migrate": w.migrate, "sync": w.sync, "update": w.update})
		w.update(t)
		for _, s := range w.subjects {
			s.outcomes[s.outcome]++
		}
	})

	columns := []string{outcomeSame, outcomeStale, outcomeLost, outcomeError}
	table := "| migration | " + strings.Join(columns, " | ") + " |"
	for _, k := range methods {
		table += "\n| " + k.name + " |"
		for _, column := range columns {
			table += fmt.Sprintf(" %d |", k.outcomes[column])
		}
	}
	t.Log("\n" + table)
	if runs := methods[0].outcomes[outcomeSame]; runs >= 20 && (methods[3].outcomes[outcomeStale] == 0 || methods[4].outcomes[outcomeLost] == 0) {
		t.Error("the test no longer sees the known faults of orphan and csaupgrade")
	}
}

// setDefaultChecks shortens a property, unless a number of checks was asked for.
func setDefaultChecks(t *testing.T, checks string) {
	if os.Getenv("RAPID_CHECKS") == "" && flag.Lookup("rapid.checks").Value.String() == "100" {
		setFlag(t, "rapid.checks", checks)
	}
}

func setFlag(t *testing.T, name, value string) {
	before := flag.Lookup(name).Value.String()
	if err := flag.Set(name, value); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = flag.Set(name, before) }) // it held this value a moment ago
}

// subject is a method's object in one run.
type subject struct {
	*method
	lifecycle *ssa.Lifecycle
	live      object
	migrated  bool
	outcome   string
}

type twinRun struct {
	api      api
	twin     object
	subjects []*subject
	// last is what the controller last wrote.
	last object
}

func named(obj object, name string) object {
	obj = obj.DeepCopy()
	obj.SetName(name)
	return obj
}

func (c *cluster) newTwinRun(t *rapid.T, methods []*method) *twinRun {
	a := c.nodeConfigs(t)
	w := &twinRun{api: a, last: nodeConfig(c.newName(), metadata)}
	w.last.Object["spec"] = randomSpec(t)
	w.last.SetLabels(randomLabels(t))
	a.apply(specManager, w.last)
	a.apply(metadataManager, labelsOnly(w.last))
	w.twin = a.apply(specManager, withoutLabels(w.last))

	for _, k := range methods {
		old := a.post(legacy, named(w.last, c.newName()))
		if k.erased {
			a.clearEntries(old)
		}
		live := a.apply(specManager, labelsOnly(old))
		w.subjects = append(w.subjects, &subject{method: k, lifecycle: valid(ssa.NewLifecycle(k.opts)), live: live, outcome: outcomeSame})
	}
	return w
}

func withoutLabels(obj object) object {
	obj = obj.DeepCopy()
	obj.SetLabels(nil)
	return obj
}

// step runs an action on each subject that still equals the twin, and compares them again.
func (w *twinRun) step(t *rapid.T, twinErr error, action func(*subject) (object, error)) {
	if twinErr != nil && !apierrors.IsInvalid(twinErr) {
		t.Fatalf("the twin: %v", twinErr)
	}
	for _, s := range w.subjects {
		if s.outcome != outcomeSame {
			continue
		}
		live, err := action(s)
		ambiguous := err != nil && s.opts.Offline && strings.Contains(err.Error(), "is ambiguous")
		if ambiguous {
			s.outcome = outcomeError
			continue
		}
		if err != nil && !apierrors.IsInvalid(err) {
			t.Fatalf("%s: %v", s.name, err)
		}
		s.live = live
		got, want := leaves(values(live)), leaves(values(w.twin))
		switch {
		case (err == nil) != (twinErr == nil):
			s.outcome = outcomeError
		case !got.IsSuperset(want):
			s.outcome = outcomeLost
		case !cmp.Equal(values(live), values(w.twin)):
			s.outcome = outcomeStale
		}
		if s.exact && s.outcome != outcomeSame {
			t.Fatalf("%s: %s; errors %v and, for the twin, %v (-twin +migrated):\n%s",
				s.name, s.outcome, err, twinErr, cmp.Diff([]any{values(w.twin), owners(w.twin)}, []any{values(live), owners(live)}))
		}
	}
}

// leaves flattens a value, so that a missing field can be told from an extra one.
func leaves(v any) sets.Set[string] {
	all := sets.New[string]()
	add := func(prefix string, child any) {
		for leaf := range leaves(child) {
			all.Insert(prefix + "/" + leaf)
		}
	}
	switch v := v.(type) {
	case map[string]any:
		for key, child := range v {
			add(key, child)
		}
	case []any:
		for _, item := range v {
			keys, _ := item.(map[string]any)
			add(fmt.Sprint(keys["path"], keys["port"], keys["protocol"]), item)
		}
	default:
		all.Insert(fmt.Sprint(v))
	}
	return all
}

func (w *twinRun) migrate(t *rapid.T) {
	w.step(t, nil, func(s *subject) (object, error) {
		if s.csaupgrade && !s.migrated {
			patch := must(csaupgrade.UpgradeManagedFieldsPatch(s.live, sets.New(legacy), specManager))
			w.api.ok(w.api.Patch(t.Context(), s.live.GetName(), types.JSONPatchType, patch, metav1.PatchOptions{}))
		}
		// For csaupgrade, this only passes the labels on to the metadata manager.
		result, err := s.lifecycle.Migrate(t.Context(), w.api, s.live, named(w.last, s.live.GetName()))
		if s.migrated && result.Changed {
			t.Fatalf("%s: migrated twice", s.name)
		}
		s.migrated = true
		return result.Object, err
	})
}

func (w *twinRun) sync(t *rapid.T) {
	w.migrate(t)
	w.last.SetLabels(randomLabels(t))
	w.twin = w.api.apply(metadataManager, labelsOnly(w.last))
	w.step(t, nil, func(s *subject) (object, error) {
		result, err := s.lifecycle.SyncMetadata(t.Context(), w.api, s.live, named(w.last, s.live.GetName()))
		return result.Object, err
	})
}

func (w *twinRun) update(t *rapid.T) {
	w.migrate(t)
	next := w.last.DeepCopy()
	spec := randomSpec(t)
	if proxy, ok := spec["proxy"].(map[string]any); ok && len(proxy) == 0 {
		delete(spec, "proxy") // the twin's plain apply cannot empty a map, which UpdateSpec can
	}
	next.Object["spec"] = spec
	twin, err := w.api.tryApply(specManager, withoutLabels(next))
	if err == nil {
		w.twin, w.last = twin, next
	}
	w.step(t, err, func(s *subject) (object, error) {
		result, err := s.lifecycle.UpdateSpec(t.Context(), w.api, s.live, named(next, s.live.GetName()))
		return result.Object, err
	})
}

// provide writes under the legacy name. Its values are never the controller's or a default:
// who set such a value cannot be told afterwards by any method.
func (w *twinRun) provide(t *rapid.T) {
	edit := providerEdits[rapid.SampledFrom(slices.Sorted(maps.Keys(providerEdits))).Draw(t, "provider")]
	write := func(obj object) (object, error) {
		obj = obj.DeepCopy()
		edit(obj)
		return w.api.Update(t.Context(), obj, metav1.UpdateOptions{FieldManager: legacy})
	}
	w.twin = w.api.ok(write(w.twin))
	w.step(t, nil, func(s *subject) (object, error) { return w.api.ok(write(s.live)), nil })
}

var providerEdits = map[string]func(object){
	"its own field":          setField("cloud://i-1", "spec", "providerID"),
	"a field in a struct":    setField("192.0.2.7", "spec", "network", "address"),
	"a key in a map":         setField("1", "spec", "sysctls", "provider"),
	"a key in an atomic map": setField("1", "spec", "selector", "provider"),
	"our field":              setField("theirs", "spec", "image"),
	"our nested field":       setField("theirs", "spec", "ntp", "server"),
	"a default":              setField("ignition", "spec", "format"),
	"a nested default":       setField(int64(8080), "spec", "proxy", "port"),
	"an annotation":          setField("1", "metadata", "annotations", "provider"),
	"a label":                setField("1", "metadata", "labels", "provider"),
	"a finalizer":            addItem("example.test/machine", "metadata", "finalizers"),
	"a member of a set":      addItem("provider", "spec", "tags"),
	"an atomic list's item":  addItem("provider", "spec", "commands"),
	"a keyed item":           addItem(map[string]any{"path": "/provider", "mode": "0400"}, "spec", "files"),
	"an item on our port":    addItem(map[string]any{"port": int64(53), "protocol": "SCTP"}, "spec", "ports"),
	"a field in an item": func(obj object) {
		if files, ok, _ := unstructured.NestedFieldNoCopy(obj.Object, "spec", "files"); ok {
			files.([]any)[0].(map[string]any)["checksum"] = "abc"
		}
	},
}

func setField(value any, path ...string) func(object) {
	return func(obj object) {
		if err := unstructured.SetNestedField(obj.Object, value, path...); err != nil {
			panic(err)
		}
	}
}

func addItem(item any, path ...string) func(object) {
	return func(obj object) {
		items, _, _ := unstructured.NestedSlice(obj.Object, path...)
		// A file of the provider's is still there after it has gained a checksum.
		same := cmpopts.IgnoreMapEntries(func(key string, _ any) bool { return key == "checksum" })
		if !slices.ContainsFunc(items, func(have any) bool { return cmp.Equal(have, item, same) }) {
			setField(append(items, item), path...)(obj)
		}
	}
}

func randomLabels(t *rapid.T) map[string]string {
	labels := rapid.MapOf(rapid.SampledFrom([]string{"tier", "example.test/zone"}), rapid.SampledFrom([]string{"a", "b"})).Draw(t, "labels")
	labels[clusterLabel] = "c1"
	return labels
}

// specChoices has, for each field, the values that the controller may give it; null leaves it out.
var specChoices = parse(`
image: [a, b]
verbosity: [null, 0, 2]
format: [null, null, cloud-config, other]
sysctls: [null, {vm.swappiness: "0"}, {vm.swappiness: "1", net.core/x: "1"}]
selector: [null, {a: x}, {a: x, b: x}]
commands: [null, [], [one], [one, two]]
tags: [null, [a], [a, b], [b, c]]
ntp: [null, {server: a}, {server: b}]
proxy: [null, {}, {host: a}, {host: a, port: 3128}, {port: 80}]
network: [null, {subnet: a}, {subnet: b}]
files: [null, [{path: /a}], [{path: /a, content: A}, {path: /b, content: B}], [{path: /b, mode: "0600"}, {path: /c, mode: "0644"}]]
ports: [null, [{port: 53}], [{port: 53}, {port: 53, protocol: UDP}], [{port: 80, protocol: TCP}, {port: 53, protocol: UDP}]]
`).Object

func randomSpec(t *rapid.T) map[string]any {
	spec := map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(specChoices)) {
		if value := rapid.SampledFrom(specChoices[name].([]any)).Draw(t, name); value != nil {
			spec[name] = value
		}
	}
	return spec
}
