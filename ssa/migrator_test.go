package ssa_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/csaupgrade"
	"pgregory.net/rapid"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/nodekit/nodekit/ssa"
)

func TestOrphan(t *testing.T) {
	m := migrator(ssa.MachineSetOptions(ssa.StrategyOrphan))
	p := must(m.Plan(load("legacy-with-provider-id"), nil, nil))
	same(t, "entries", layout(p.ManagedFields), layout(load("legacy-orphaned-with-seed-entry").GetManagedFields()))
	same(t, "deletable", p.Deletable.Paths(), nil)
	if !strings.Contains(p.Orphaned.String(), "spec.providerID") {
		t.Errorf("orphaned: %s", p.Orphaned)
	}

	p = must(m.Plan(load("mixed-api-versions"), nil, nil))
	same(t, "every version goes", layout(p.ManagedFields), layout(entries{applied("capi-machineset-metadata", `{"f:metadata":{"f:name":{}}}`)}))

	for _, file := range []string{"legacy-orphaned-with-seed-entry", "two-manager-layout", "before-first-apply", "created-by-apply"} {
		p := must(m.Plan(load(file), nil, nil))
		same(t, file, p.Patch, nil)
		same(t, file, reasons(p.Warnings), []ssa.Reason{ssa.ReasonNotTriggered})
	}
}

func TestPresetsUseClusterAPIsNames(t *testing.T) {
	same(t, "options", ssa.KubeadmControlPlaneOptions(ssa.StrategyOrphan), ssa.Options{
		Manager: "capi-kubeadmcontrolplane", MetadataManager: "capi-kubeadmcontrolplane-metadata", From: []string{"manager"}, Strategy: ssa.StrategyOrphan,
		SpecAnnotations:      []string{clusterv1.TemplateClonedFromNameAnnotation, clusterv1.TemplateClonedFromGroupKindAnnotation},
		InProgressAnnotation: clusterv1.UpdateInProgressAnnotation, TriggerLabel: clusterv1.ClusterNameLabel,
	})
}

func TestWhole(t *testing.T) {
	p := must(oldToApp(ssa.StrategyWhole).Plan(object(`spec: {image: a}`, applied("old", `{"f:spec":{"f:image":{}}}`)), nil, nil))
	same(t, "a renamed applier", layout(p.ManagedFields), layout(entries{applied("app", `{"f:spec":{"f:image":{}}}`)}))

	m := migrator(ssa.Options{From: []string{"manager"}, Manager: "capi-machineset", Strategy: ssa.StrategyWhole})
	p = must(m.Plan(load("mixed-api-versions"), nil, nil))
	same(t, "warnings", reasons(p.Warnings), []ssa.Reason{ssa.ReasonOtherVersion})
	same(t, "orphaned", p.Orphaned.Paths(), []string{"spec.format", "spec.image", "spec.verbosity"})

	p = must(m.Plan(load("legacy-with-provider-id"), nil, nil))
	same(t, "warnings", reasons(p.Warnings), []ssa.Reason{ssa.ReasonLifetimeFields})
}

// randomObject has fields a to f under spec and labels, owned at random.
func randomObject(t *rapid.T, oldMayApply bool) *unstructured.Unstructured {
	candidates := entries{
		updated("old", ""), at("example.test/v1beta1", updated("old", "")), applied("app", ""),
		updated("app", ""), updated("other", ""), applied("other", ""), applied("meta", ""), updated("old", ""),
	}
	candidates[len(candidates)-1].Subresource = "status"
	if oldMayApply {
		candidates = append(candidates, applied("old", ""), updated("before-first-apply", ""))
	}
	var paths []fieldpath.Path
	for _, name := range []string{"a", "b", "c"} {
		item := fieldpath.KeyByFields("name", name)
		paths = append(paths, fieldpath.MakePathOrDie("spec", name), fieldpath.MakePathOrDie("metadata", "labels", name),
			fieldpath.MakePathOrDie("spec", "list", item), fieldpath.MakePathOrDie("spec", "list", item, "value"))
	}
	paths = append(paths, fieldpath.MakePathOrDie("spec"), fieldpath.MakePathOrDie("spec", "list"), fieldpath.MakePathOrDie("metadata", "labels"))
	chosen := rapid.Permutation(candidates).Draw(t, "order")[:rapid.IntRange(1, len(candidates)).Draw(t, "entries")]
	for i := range chosen {
		set := fieldpath.NewSet(rapid.SliceOfN(rapid.SampledFrom(paths), 1, 8).Draw(t, "paths")...)
		chosen[i].FieldsV1 = &metav1.FieldsV1{Raw: must(set.ToJSON())}
	}
	return object(randomBody(t), chosen...)
}

func randomBody(t *rapid.T) string {
	values := make([]any, 9)
	for i := range values {
		values[i] = rapid.SampledFrom([]string{"p", "p", "q"}).Draw(t, "value")
	}
	return fmt.Sprintf(`{metadata: {labels: {a: %s, b: %s, c: %s}},
		spec: {a: %s, b: %s, c: %s, list: [{name: a, value: %s}, {name: b, value: %s}, {name: c, value: %s}]}}`, values...)
}

func TestWholeAgreesWithCSAUpgrade(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		live := randomObject(rt, false)
		got := after(live, must(oldToApp(ssa.StrategyWhole).Plan(live, nil, nil)))
		if err := csaupgrade.UpgradeManagedFields(live, sets.New("old"), "app"); err != nil {
			rt.Fatal(err)
		}
		if got, want := fmt.Sprint(layout(got.GetManagedFields())), fmt.Sprint(layout(live.GetManagedFields())); got != want {
			rt.Fatalf("got  %s\nwant %s", got, want)
		}
	})
}

func TestEveryPlanIsSound(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		opts := ssa.Options{From: []string{"old"}, Manager: "app", TriggerLabel: "a"}
		opts.Strategy = rapid.SampledFrom([]ssa.Strategy{ssa.StrategySelective, ssa.StrategyOrphan, ssa.StrategyWhole}).Draw(rt, "strategy")
		if opts.Strategy == ssa.StrategyOrphan || rapid.Bool().Draw(rt, "two managers") {
			opts.MetadataManager = "meta"
		}
		live, last := randomObject(rt, true), intent(randomBody(rt))
		p := must(migrator(opts).Plan(live, last, nil))
		if p.Patch == nil {
			return
		}
		if err := managedfields.ValidateManagedFields(p.ManagedFields); err != nil || len(p.ManagedFields) == 0 {
			rt.Fatalf("the server would ignore %s: %v", p.Patch, err)
		}
		result := after(live, p)
		was, is := layout(live.GetManagedFields()), layout(result.GetManagedFields())
		for owner, fields := range was {
			bystander := strings.HasPrefix(owner, "other ") || strings.HasPrefix(owner, "app Update") || strings.HasSuffix(owner, " status")
			if bystander && fmt.Sprint(is[owner]) != fmt.Sprint(fields) {
				rt.Fatalf("%s changed", owner)
			}
		}
		ownedBy := func(obj ssa.Object) map[string]int {
			owners := map[string]int{}
			for _, h := range must(ssa.Explain(obj)).Owners {
				for _, path := range h.Fields.Paths() {
					owners[path]++
				}
			}
			return owners
		}
		before, now, orphaned := ownedBy(live), ownedBy(result), sets.New(p.Orphaned.Paths()...)
		for path := range before {
			isValue := !strings.HasSuffix(path, "]") && !sets.New("spec", "spec.list", "metadata.labels").Has(path)
			if isValue && (now[path] == 0) != orphaned.Has(path) {
				rt.Fatalf("%s has %d owners, and the orphans are %s", path, now[path], p.Orphaned)
			}
		}
		for _, path := range p.Deletable.Paths() {
			if now[path] != 1 {
				rt.Fatalf("%s is called deletable, with %d owners", path, now[path])
			}
		}
		if again := must(migrator(opts).Plan(result, last, nil)); again.Patch != nil {
			rt.Fatalf("first  %s\nsecond %s", p.Patch, again.Patch)
		}
	})
}

func TestRepairs(t *testing.T) {
	const labels, image = `{"f:metadata":{"f:labels":{"f:a":{}}}}`, `{"f:spec":{"f:image":{}}}`
	seed := entries{applied("app", `{"f:metadata":{"f:name":{}}}`)}
	body := `{metadata: {labels: {a: x}}, spec: {image: a, verbosity: 1}}`
	cut := func(live ssa.Object) (ssa.Plan, error) { return ssa.PlanCutMetadata(live, "app") }
	drop := func(live ssa.Object) (ssa.Plan, error) { return ssa.PlanDrop(live, "before-first-apply", "app") }
	relabel := func(live ssa.Object) (ssa.Plan, error) { return ssa.PlanRelabel(live, "example.test/v1beta1") }
	for name, tc := range map[string]struct {
		plan       func(ssa.Object) (ssa.Plan, error)
		have, want entries
	}{
		"cut": {
			cut, entries{applied("app", `{"f:metadata":{"f:annotations":{"f:b":{}},"f:labels":{"f:a":{}}},"f:spec":{"f:image":{}}}`), updated("app", labels)},
			entries{applied("app", image), updated("app", labels)},
		},
		"cut the only fields": {cut, entries{applied("app", labels)}, seed},
		"drop":                {drop, entries{updated("before-first-apply", image), applied("app", image)}, entries{applied("app", image)}},
		"drop the only entry": {drop, entries{updated("before-first-apply", image)}, seed},
		"relabel": {
			relabel, entries{at("example.test/v1beta1", applied("app", `{"f:spec":{"f:image":{},"f:renamed":{}}}`))},
			entries{applied("app", image)},
		},
		"relabel into an existing entry": {
			relabel, entries{at("example.test/v1beta1", updated("old", image)), updated("old", `{"f:spec":{"f:verbosity":{}}}`)},
			entries{updated("old", `{"f:spec":{"f:image":{},"f:verbosity":{}}}`)},
		},
		"relabel with nothing left": {
			relabel, entries{at("example.test/v1beta1", updated("old", `{"f:spec":{"f:renamed":{}}}`))},
			entries{applied("nodekit", `{"f:metadata":{"f:name":{}}}`)},
		},
	} {
		t.Run(name, func(t *testing.T) {
			live := object(body, tc.have...)
			p := must(tc.plan(live))
			same(t, "entries", layout(p.ManagedFields), layout(tc.want))
			same(t, "second patch", must(tc.plan(after(live, p))).Patch, nil)
		})
	}
}

func TestBadEntriesAreRefused(t *testing.T) {
	const image = `{"f:spec":{"f:image":{}}}`
	edit := func(change func(*metav1.ManagedFieldsEntry)) metav1.ManagedFieldsEntry {
		e := updated("other", image)
		change(&e)
		return e
	}
	for want, bad := range map[string]metav1.ManagedFieldsEntry{
		`unknown field key "x:image"`:       updated("other", `{"f:spec":{"x:image":{}}}`),
		`unknown field key "image"`:         updated("other", `{"image":{}}`),
		`undecodable field key "k:{"`:       updated("other", `{"k:{":{}}`),
		`undecodable field key "k:[]"`:      updated("other", `{"k:[]":{}}`),
		`not an object at byte 10`:          updated("other", `{"f:spec":1}`),
		"must have an empty value":          updated("other", `{".":{"f:spec":{}}}`),
		"not a field set":                   updated("other", `{"f:spec":{}`),
		"nested more than 1000 levels":      updated("other", strings.Repeat(`{"f:a":`, 100_000)),
		"managedFields[1]: Duplicate value": updated("old", image),
		"managedFields[1].operation":        edit(func(e *metav1.ManagedFieldsEntry) { e.Operation = "Patch" }),
		"managedFields[1].apiVersion":       edit(func(e *metav1.ManagedFieldsEntry) { e.APIVersion = "" }),
		"managedFields[1].fieldsType":       edit(func(e *metav1.ManagedFieldsEntry) { e.FieldsType = "FieldsV2" }),
	} {
		live := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{ResourceVersion: "1", ManagedFields: entries{updated("old", image), bad}}}
		_, err := oldToApp(ssa.StrategyWhole).Plan(live, nil, nil)
		wantError(t, err, "metadata.managedFields[1]", want)
	}
	_, err := ssa.Explain(parse(`metadata: {managedFields: [{manager: 7}]}`))
	wantError(t, err, "metadata.managedFields[0]")
	_, err = ssa.Explain(parse(`metadata: {managedFields: text}`))
	wantError(t, err, "must be a list")

	if _, err := oldToApp(ssa.StrategyWhole).Plan(object(`spec: {}`), nil, nil); !errors.Is(err, ssa.ErrNoManagedFields) {
		t.Errorf("a stripped object: %v", err)
	}
	unlocked := object(`spec: {}`, updated("old", image))
	unlocked.SetResourceVersion("")
	_, err = oldToApp(ssa.StrategyWhole).Plan(unlocked, nil, nil)
	wantError(t, err, "metadata.resourceVersion")
}

func TestOptionsReportEveryFault(t *testing.T) {
	_, errs := ssa.NewMigrator(ssa.Options{Strategy: "all", MetadataManager: strings.Repeat("m", 129), TriggerLabel: "a b", RemovedVersions: []string{""}, SpecAnnotations: []string{"?"}})
	wantError(t, errs.ToAggregate(), "Manager: Required", "MetadataManager: Too long", "From: Required", "Strategy", "TriggerLabel", "RemovedVersions[0]", "SpecAnnotations[0]")
	_, errs = ssa.NewLifecycle(ssa.Options{Manager: "app"})
	wantError(t, errs.ToAggregate(), "MetadataManager: Required")
	_, errs = ssa.NewLifecycle(ssa.Options{Manager: "app", MetadataManager: "app"})
	wantError(t, errs.ToAggregate(), "must differ")
	for want, opts := range map[string]ssa.Options{
		"Fallback: Unsupported":     {Fallback: ssa.StrategySelective},
		"Fallback: Forbidden":       {Fallback: ssa.StrategyOrphan, Strategy: ssa.StrategyWhole},
		"MetadataManager: Required": {Fallback: ssa.StrategyOrphan},
	} {
		_, errs = ssa.NewMigrator(opts)
		wantError(t, errs.ToAggregate(), want)
	}
}

func TestNeedsMigration(t *testing.T) {
	for file, want := range map[string][2]bool{ // selective, orphan
		"two-manager-layout":              {false, false},
		"legacy-after-selective-transfer": {false, false},
		"legacy-orphaned-with-seed-entry": {false, false},
		"legacy-with-provider-id":         {true, true},
		"mixed-api-versions":              {true, true},
		"ancient-changes":                 {true, true},
		"created-by-apply":                {true, true},
		"before-first-apply":              {true, false},
	} {
		for i, strategy := range []ssa.Strategy{ssa.StrategySelective, ssa.StrategyOrphan} {
			opts := ssa.MachineSetOptions(strategy)
			opts.InProgressAnnotation = "in-progress"
			lifecycle, live := valid(ssa.NewLifecycle(opts)), load(file)
			typed := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{ManagedFields: live.GetManagedFields()}}
			same(t, fmt.Sprint(file, " ", strategy), [2]bool{lifecycle.NeedsMigration(live), lifecycle.NeedsMigration(typed)}, [2]bool{want[i], want[i]})
			if !want[i] {
				allocs := testing.AllocsPerRun(10, func() { lifecycle.NeedsMigration(live); lifecycle.NeedsMigration(typed) })
				if file != "before-first-apply" && allocs > 0 {
					t.Errorf("%s: the check allocates %v times", file, allocs)
				}
			}
			live.SetManagedFields(nil)
			same(t, "stripped", lifecycle.NeedsMigration(live), true)
		}
	}
}
