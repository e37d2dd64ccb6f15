package ssa

import (
	"bytes"
	"cmp"
	"encoding/json"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// FuzzFieldSet checks that a field set we accept is written back as it was, and runs it through every planner.
func FuzzFieldSet(f *testing.F) {
	for _, seed := range []string{
		`{}`, `null`, ``, `{".":{}}`, `{"f:spec":{"x:a":{}}}`, `{"f:a":{},"f:a":{}}`, `{"f:\u00e9\\\"":{}} `, `{"k:{}":{}}`,
		`{"f:metadata":{"f:annotations":{".":{},"f:a":{},"f:from":{}},"f:finalizers":{"v:\"x\"":{}},"f:labels":{"f:a":{}}}}`,
		`{"f:metadata":{"f:annotations":{"f:from":{}}},"f:spec":{".":{},"f:image":{},"f:tags":{"v:\"a\"":{},"v:1.5":{},"i:0":{}}}}`,
		`{"f:spec":{"f:ports":{"k:{\"port\":53,\"protocol\":\"TCP\"}":{".":{},"f:port":{}},"k:{\"port\":9}":{}}}}`,
	} {
		f.Add([]byte(seed))
	}
	const body = `{"apiVersion":"v1","kind":"K","metadata":{"name":"n","labels":{"a":"x"},"annotations":{"a":"x","from":"t"}},
		"spec":{"image":"a","tags":["a",1.5],"ports":[{"port":53,"protocol":"TCP"},{"port":9}]}}`
	last := &unstructured.Unstructured{}
	if err := last.UnmarshalJSON([]byte(body)); err != nil {
		f.Fatal(err)
	}
	stored := func(manager string, operation metav1.ManagedFieldsOperationType, raw []byte) metav1.ManagedFieldsEntry {
		return metav1.ManagedFieldsEntry{Manager: manager, Operation: operation, APIVersion: "v1", FieldsType: fieldsType, FieldsV1: &metav1.FieldsV1{Raw: raw}}
	}
	opts := Options{From: []string{"old"}, Manager: "app", MetadataManager: "meta", TriggerLabel: "a", SpecAnnotations: []string{"from"}}

	f.Fuzz(func(t *testing.T, raw []byte) {
		typed := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{ManagedFields: []metav1.ManagedFieldsEntry{
			stored("app", applyOp, raw), stored("meta", applyOp, []byte(`{"f:metadata":{"f:labels":{"f:a":{}}}}`)),
		}}}
		plain := opts.inLayoutByRawFields(typed)
		set, err := decodeFields(raw)
		if err != nil {
			return
		}
		written, err := cmp.Or(set, &fieldpath.Set{}).ToJSON()
		if err != nil || !json.Valid(written) {
			t.Fatalf("wrote %s: %v", written, err)
		}
		var reread fieldpath.Set
		if err := reread.FromJSON(bytes.NewReader(written)); err != nil || !sameSet(set, orNil(&reread)) {
			t.Fatalf("read %s, and wrote what the server reads as %s: %v", FieldSet{set}, FieldSet{&reread}, err)
		}
		// The quick check reads keys as the server writes them, with no needless escapes.
		if _, ok := (&Lifecycle{opts: opts}).inLayout(typed); plain && !ok && !bytes.Contains(raw, []byte(`\u`)) {
			t.Fatal("the quick check passes an object that needs work")
		}

		live := last.DeepCopy()
		live.SetResourceVersion("1")
		live.SetManagedFields([]metav1.ManagedFieldsEntry{
			stored("old", updateOp, raw), stored("app", applyOp, []byte(`{"f:metadata":{"f:labels":{"f:a":{}}}}`)),
		})
		if _, err := Explain(live); err != nil {
			return // as maps, keys that differ only in their escapes may have merged
		}
		for _, strategy := range []Strategy{StrategySelective, StrategyOrphan, StrategyWhole} {
			m := Migrator{opts}
			m.opts.Strategy = strategy
			p, err := m.Plan(live, last, nil)
			if err != nil {
				continue
			}
			if err := managedfields.ValidateManagedFields(p.ManagedFields); err != nil || len(p.ManagedFields) == 0 {
				t.Fatalf("%s: the server would ignore %s: %v", strategy, p.Patch, err)
			}
		}
	})
}
