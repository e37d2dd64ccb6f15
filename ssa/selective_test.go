package ssa_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nodekit/nodekit/ssa"
)

type entries = []metav1.ManagedFieldsEntry

func TestSelectiveEndsAsRecorded(t *testing.T) {
	live, m := load("legacy-with-provider-id"), migrator(ssa.MachineSetOptions(ssa.StrategySelective))
	p := must(m.Plan(live, parse(created), load("created-by-apply")))

	same(t, "entries", layout(p.ManagedFields), layout(load("legacy-after-selective-transfer").GetManagedFields()))
	same(t, "orphaned", p.Orphaned.Paths(), []string{`spec.files[path="/a"].mode`, `spec.files[path="/b"].mode`, "spec.format"})
	same(t, "warnings", reasons(p.Warnings), []ssa.Reason{ssa.ReasonSourceKeeps})
	same(t, "live object", live, load("legacy-with-provider-id"))
	if deletable := p.Deletable.String(); !strings.Contains(deletable, "spec.verbosity") || strings.Contains(deletable, "providerID") {
		t.Errorf("deletable: %s", deletable)
	}

	want := `{"metadata": {"resourceVersion": "232", "managedFields": ` + string(must(json.Marshal(p.ManagedFields))) + `}}`
	same(t, "patch", parse(string(p.Patch)), parse(want))
	if again := must(m.Plan(after(live, p), parse(created), load("created-by-apply"))); again.Patch != nil {
		t.Errorf("a second plan has work: %s", again.Patch)
	}
}

func TestSelective(t *testing.T) {
	const (
		tcp = `"k:{\"port\":53,\"protocol\":\"TCP\"}":{".":{},"f:port":{},"f:protocol":{}}`
		udp = `"k:{\"port\":53,\"protocol\":\"UDP\"}":{".":{},"f:port":{},"f:protocol":{}}`
		dns = `spec: {ports: [{port: 53, protocol: TCP}, {port: 53, protocol: UDP}]}`
	)
	for name, tc := range map[string]struct {
		live, last, dry *unstructured.Unstructured
		want            entries
		wantErr         string
	}{
		"a value that someone changed stays": {
			live: object(`spec: {image: b, verbosity: 1}`, updated("old", `{"f:spec":{".":{},"f:image":{},"f:verbosity":{}}}`)),
			last: intent(`spec: {image: a, verbosity: 1.0}`),
			want: entries{updated("old", `{"f:spec":{"f:image":{}}}`), applied("app", `{"f:spec":{"f:verbosity":{}}}`)},
		},
		"atomic values compare whole": {
			live: object(`spec: {commands: [a, b], selector: {k: v}}`, updated("old", `{"f:spec":{"f:commands":{},"f:selector":{}}}`)),
			last: intent(`spec: {commands: [a], selector: {k: v}}`),
			want: entries{updated("old", `{"f:spec":{"f:commands":{}}}`), applied("app", `{"f:spec":{"f:selector":{}}}`)},
		},
		"a set moves by member": {
			live: object(`spec: {tags: [a, b]}`, updated("old", `{"f:spec":{"f:tags":{".":{},"v:\"a\"":{},"v:\"b\"":{}}}}`)),
			last: intent(`spec: {tags: [a, a]}`),
			want: entries{updated("old", `{"f:spec":{"f:tags":{"v:\"b\"":{}}}}`), applied("app", `{"f:spec":{"f:tags":{"v:\"a\"":{}}}}`)},
		},
		"a bare mark is not an atomic value": {
			live: object(`spec: {ntp: {server: b}}`, updated("old", `{"f:spec":{"f:ntp":{}}}`), updated("ops", `{"f:spec":{"f:ntp":{"f:server":{}}}}`)),
			last: intent(`spec: {ntp: {server: a}}`),
			want: entries{updated("ops", `{"f:spec":{"f:ntp":{"f:server":{}}}}`)},
		},
		"labels go to the only manager, and finalizers stay": {
			live: object(`metadata: {labels: {a: x, b: x}, finalizers: [f]}`,
				updated("old", `{"f:metadata":{"f:finalizers":{"v:\"f\"":{}},"f:labels":{".":{},"f:a":{},"f:b":{}}}}`)),
			last: intent(`metadata: {labels: {a: x}, finalizers: [f]}`),
			want: entries{
				updated("old", `{"f:metadata":{"f:finalizers":{"v:\"f\"":{}},"f:labels":{"f:b":{}}}}`),
				applied("app", `{"f:metadata":{"f:labels":{"f:a":{}}}}`),
			},
		},
		"names match exactly": {
			live: object(`spec: {image: a, verbosity: 1}`, updated("old", `{"f:spec":{"f:image":{}}}`), updated("older", `{"f:spec":{"f:verbosity":{}}}`)),
			last: intent(`spec: {image: a, verbosity: 1}`),
			want: entries{applied("app", `{"f:spec":{"f:image":{}}}`), updated("older", `{"f:spec":{"f:verbosity":{}}}`)},
		},
		"an item without its defaulted key matches what is left": {
			live: object(dns, updated("old", `{"f:spec":{"f:ports":{".":{},`+tcp+`,`+udp+`}}}`)),
			last: intent(`spec: {ports: [{port: 53}, {port: 53, protocol: UDP}]}`),
			want: entries{applied("app", `{"f:spec":{"f:ports":{"k:{\"port\":53,\"protocol\":\"TCP\"}":{".":{},"f:port":{}},`+udp+`}}}`)},
		},
		"an item that matches two is refused": {
			live:    object(dns, updated("old", `{"f:spec":{"f:ports":{`+tcp+`}}}`)),
			last:    intent(`spec: {ports: [{port: 53}]}`),
			wantErr: "last.spec.ports: Invalid value: item 0 (port=53) is ambiguous: it matches several live items",
		},
		"unless a dry run says which it is": {
			live: object(dns, updated("old", `{"f:spec":{"f:ports":{`+tcp+`,`+udp+`}}}`)),
			last: intent(`spec: {ports: [{port: 53}]}`),
			dry:  dryRun(`spec: {ports: [{port: 53, protocol: TCP}]}`, `{"f:spec":{"f:ports":{"k:{\"port\":53,\"protocol\":\"TCP\"}":{".":{},"f:port":{}}}}}`),
			want: entries{
				applied("app", `{"f:spec":{"f:ports":{"k:{\"port\":53,\"protocol\":\"TCP\"}":{".":{},"f:port":{}}}}}`),
				updated("old", `{"f:spec":{"f:ports":{`+udp+`}}}`),
			},
		},
		"a repeated item of last is refused": {
			live:    object(dns, updated("old", `{"f:spec":{"f:ports":{`+tcp+`}}}`)),
			last:    intent(`spec: {ports: [{port: 53, protocol: TCP}, {port: 53, protocol: TCP}]}`),
			wantErr: "an earlier item has the same keys",
		},
		"a repeated live item is refused": {
			live:    object(`spec: {env: [{name: A}, {name: A}]}`, updated("old", `{"f:spec":{"f:env":{"k:{\"name\":\"A\"}":{}}}}`)),
			last:    intent(`spec: {env: [{name: A}]}`),
			wantErr: "several live items have these keys",
		},
		"an item with no key is refused": {
			live:    object(dns, updated("old", `{"f:spec":{"f:ports":{`+tcp+`}}}`)),
			last:    intent(`spec: {ports: [{name: dns}]}`),
			wantErr: "states none of the list's keys",
		},
		"the dry run knows the server's spelling": {
			live: object(`spec: {cpu: 500m}`, updated("old", `{"f:spec":{"f:cpu":{}}}`)),
			last: intent(`spec: {cpu: 0.5}`),
			dry:  dryRun(`spec: {cpu: 500m}`, `{"f:spec":{"f:cpu":{}}}`),
			want: entries{applied("app", `{"f:spec":{"f:cpu":{}}}`)},
		},
		"a list that was atomic at the old version becomes keyed": {
			live: object(`spec: {files: [{path: /a}]}`, at("example.test/v1beta1", updated("old", `{"f:spec":{"f:files":{}}}`))),
			last: intent(`spec: {files: [{path: /a}]}`),
			dry:  dryRun(`spec: {files: [{path: /a}]}`, `{"f:spec":{"f:files":{"k:{\"path\":\"/a\"}":{".":{},"f:path":{}}}}}`),
			want: entries{applied("app", `{"f:spec":{"f:files":{"k:{\"path\":\"/a\"}":{".":{},"f:path":{}}}}}`)},
		},
		"a map that was granular at the old version becomes atomic": {
			live: object(`spec: {selector: {k: v}}`, at("example.test/v1beta1", updated("old", `{"f:spec":{"f:selector":{".":{},"f:k":{}}}}`))),
			last: intent(`spec: {selector: {k: v}}`),
			dry:  dryRun(`spec: {selector: {k: v}}`, `{"f:spec":{"f:selector":{}}}`),
			want: entries{applied("app", `{"f:spec":{"f:selector":{}}}`)},
		},
		"a target at another version with other paths is refused": {
			live: object(`spec: {image: a}`, updated("old", `{"f:spec":{"f:image":{}}}`),
				at("example.test/v1beta1", applied("app", `{"f:spec":{"f:renamed":{}}}`))),
			last:    intent(`spec: {image: a}`),
			wantErr: "spec.renamed",
		},
		"the list never ends empty": {
			live: object(`spec: {format: x}`, updated("old", `{"f:spec":{".":{},"f:format":{}}}`)),
			last: intent(`spec: {}`),
			dry:  dryRun(`spec: {format: x}`, `{"f:spec":{"f:other":{}}}`),
			want: entries{applied("app", `{"f:metadata":{"f:name":{}}}`)},
		},
	} {
		t.Run(name, func(t *testing.T) {
			p, err := oldToApp(ssa.StrategySelective).Plan(tc.live, tc.last, tc.dry)
			if tc.wantErr != "" {
				wantError(t, err, tc.wantErr)
				same(t, "patch", p.Patch, nil)
				return
			}
			if err != nil {
				t.Fatal(err)
			}
			same(t, "entries", layout(p.ManagedFields), layout(tc.want))
		})
	}
}

func TestSelectiveTakesFromAnonymousOwnersAndOtherVersions(t *testing.T) {
	for file, want := range map[string][]string{
		"before-first-apply": {`metadata.annotations["cluster.x-k8s.io/cloned-from-name"]`, "spec.commands", "spec.format"},
		"mixed-api-versions": {"spec.providerID", "spec.format"},
	} {
		p := must(migrator(ssa.MachineSetOptions(ssa.StrategySelective)).Plan(load(file), parse(strings.Replace(created, "verbosity: 2", "verbosity: 1", 1)), nil))
		var kept []string
		for _, h := range p.Kept {
			kept = append(kept, h.Fields.Paths()...)
		}
		same(t, file, kept, want)
	}
	p := must(migrator(ssa.MachineSetOptions(ssa.StrategySelective)).Plan(load("ancient-changes"), parse(created), nil))
	same(t, "deletable", p.Deletable.Paths(), []string{`metadata.labels["cluster.x-k8s.io/cluster-name"]`, "metadata.labels.tier", "spec.image"})
}

func TestSourceMayBeTheTargetsOwnName(t *testing.T) {
	live := object(`spec: {image: a}`, updated("app", `{"f:spec":{"f:image":{}}}`))
	for _, strategy := range []ssa.Strategy{ssa.StrategySelective, ssa.StrategyWhole} {
		m := migrator(ssa.Options{From: []string{"app"}, Manager: "app", Strategy: strategy})
		p := must(m.Plan(live, intent(`spec: {image: a}`), nil))
		same(t, string(strategy), layout(p.ManagedFields), layout(entries{applied("app", `{"f:spec":{"f:image":{}}}`)}))
		same(t, "second patch", must(m.Plan(after(live, p), intent(`spec: {image: a}`), nil)).Patch, nil)
	}
}

func TestLastMustBeTheCallersOwnObject(t *testing.T) {
	live, m := load("legacy-with-provider-id"), migrator(ssa.MachineSetOptions(ssa.StrategySelective))
	_, err := m.Plan(live, parse(`{apiVersion: example.test/v1beta1, kind: Other, metadata: {name: x, namespace: z, uid: u, labels: {a: 1}}}`), nil)
	wantError(t, err, "last.apiVersion", "last.kind", "last.metadata.name", "last.metadata.namespace", "last.metadata.uid", "last.metadata.labels")

	_, err = m.Plan(live, live, nil)
	wantError(t, err, "read from the server")

	_, err = m.Plan(live, parse(created), live)
	wantError(t, err, "dryRun.metadata.name", "unused name")

	var none *unstructured.Unstructured
	if _, err = m.Plan(live, none, nil); !errors.Is(err, ssa.ErrNoLast) {
		t.Errorf("with no last: %v", err)
	}
}

func TestTypedSecretWithLastAppliedAnnotation(t *testing.T) {
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Name: "s", ResourceVersion: "1",
			ManagedFields: entries{at("v1", updated("old", `{"f:data":{".":{},"f:mine":{},"f:theirs":{}}}`))},
			Annotations:   map[string]string{corev1.LastAppliedConfigAnnotation: `{"apiVersion":"v1","kind":"Secret","stringData":{"mine":"hunter2"}}`},
		},
		Data: map[string][]byte{"mine": []byte("hunter2"), "theirs": []byte("x")},
	}
	before := secret.DeepCopy()
	p := must(oldToApp(ssa.StrategySelective).Plan(secret, nil, nil))
	same(t, "deletable", p.Deletable.Paths(), []string{"data.mine"})
	for _, e := range p.ManagedFields {
		clear(e.FieldsV1.Raw)
	}
	same(t, "the caller's object", secret, before)

	secret.Annotations[corev1.LastAppliedConfigAnnotation] = `{"stringData": hunter2`
	_, err := oldToApp(ssa.StrategySelective).Plan(secret, nil, nil)
	wantError(t, err, "last-applied-configuration", "not a JSON object")
}

func TestLastWrittenInGo(t *testing.T) {
	live := object(`spec: {verbosity: 1, commands: [a]}`, updated("old", `{"f:spec":{"f:commands":{},"f:verbosity":{}}}`))
	last := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"verbosity": 1, "commands": []string{"a"}}}}
	same(t, "deletable", must(oldToApp(ssa.StrategySelective).Plan(live, last, nil)).Deletable.Paths(), []string{"spec.commands", "spec.verbosity"})
}

// A Service's selector became atomic within v1, so old entries still list its keys.
func TestTypedLastMovesAMapThatBecameAtomic(t *testing.T) {
	last := &corev1.Service{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Service"}, Spec: corev1.ServiceSpec{Selector: map[string]string{"app": "web"}}}
	live, dry := last.DeepCopy(), last.DeepCopy()
	live.Name, live.ResourceVersion = "web", "1"
	live.ManagedFields = entries{at("v1", updated("old", `{"f:spec":{"f:selector":{"f:app":{}}}}`))}
	dry.Name, dry.ManagedFields = "unused", entries{at("v1", applied("app", `{"f:spec":{"f:selector":{}}}`))}
	p := must(oldToApp(ssa.StrategySelective).Plan(live, last, dry))
	same(t, "deletable", p.Deletable.Paths(), []string{"spec.selector"})
	same(t, "orphaned", p.Orphaned.Paths(), nil)
}

func TestNoSourceExplainsATargetsOwnEntry(t *testing.T) {
	m := migrator(ssa.Options{From: []string{"old"}, Manager: "app", MetadataManager: "old"})
	p := must(m.Plan(object(`spec: {image: a}`, applied("old", `{"f:spec":{"f:image":{}}}`)), nil, nil))
	same(t, "reasons", reasons(p.Warnings), []ssa.Reason{ssa.ReasonNoSource})
	same(t, "says why", strings.Contains(p.Warnings[0].Message, "old (Apply), which is a target"), true)
}
