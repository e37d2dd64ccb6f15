package bootstrap_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/bootstrap/bootstraptest"
	"github.com/nodekit/nodekit/internal/backendtest"
	"github.com/nodekit/nodekit/labels"
	"github.com/nodekit/nodekit/taints"
)

func TestJSONKeepsTheLayout(t *testing.T) {
	var permissive bootstrap.Policy
	permissive.Labels, _ = labels.NewPolicy(labels.Options{AllowKeys: []string{"topology.kubernetes.io/zone"}})
	permissive.Taints, _ = taints.NewPolicy(taints.Options{AllowKeys: []string{"node.kubernetes.io/*"}})
	pools := bootstraptest.ValidPoolFor(permissive)
	rapid.Check(t, func(t *rapid.T) {
		want, _ := permissive.Resolve(pools.Draw(t, "pool"), nil)
		text, err := json.Marshal(want)
		if err != nil {
			t.Fatal(err)
		}
		var got bootstrap.Layout
		if err := json.Unmarshal(text, &got); err != nil {
			t.Fatalf("%v in %s", err, text)
		}
		if diff := cmp.Diff(want, got); diff != "" || got.Registration.TemplateName("a") != want.Registration.TemplateName("a") {
			t.Fatalf("%s reads as another layout:\n%s", text, diff)
		}
	})
}

func TestJSONKeepsAStructThatEmbedsALayout(t *testing.T) {
	type named struct {
		bootstrap.Layout
		Name string
	}
	want := named{backendtest.Resolve(t, bootstrap.Pool{Labels: gpuOn}), "gpu"}
	text, err := json.Marshal(want)
	if err != nil {
		t.Fatal(err)
	}
	var got named
	if err := json.Unmarshal(text, &got); err != nil || !cmp.Equal(want, got) {
		t.Errorf("%s reads as %+v, %v", text, got, err)
	}
}

func TestEqualSeesEveryEdit(t *testing.T) {
	for _, effect := range []bootstrap.Effect{bootstrap.EffectNone, bootstrap.EffectInPlace, bootstrap.EffectReplace} {
		edits := bootstraptest.EditFor(policy, effect)
		rapid.Check(t, func(t *rapid.T) {
			edit := edits.Draw(t, "edit")
			from, to := backendtest.Resolve(t, edit.From), backendtest.Resolve(t, edit.To)
			if from.Equal(to) != (effect == bootstrap.EffectNone) || from.Registration.Equal(to.Registration) == (effect == bootstrap.EffectReplace) {
				t.Fatalf("%s: %+v and %+v", effect, from, to)
			}
		})
	}
	users, platforms := backendtest.Resolve(t, bootstrap.Pool{Labels: gpuOn}), backendtest.Resolve(t, bootstrap.Pool{PlatformLabels: gpuOn})
	if users.Equal(platforms) {
		t.Error("layouts with two template names are equal")
	}
}

func TestJSONIsValidated(t *testing.T) {
	const (
		registration = `{"labels":{"tier":"db"},"taints":[{"key":"hold","effect":"NoSchedule"}],"fingerprint":"FINGERPRINT"}`
		annotations  = `"Annotations":{"` + capacity + `labels":"node-role.kubernetes.io/db=,tier=db","` + capacity + `taints":"hold:NoSchedule"}`
		base         = `{"MachineLabels":{"node-role.kubernetes.io/db":""},` + annotations + `,"Registration":` + registration + `}`
	)
	layout := backendtest.Resolve(t, bootstrap.Pool{
		Roles: []string{"db"}, Labels: map[string]string{"tier": "db"}, Taints: []corev1.Taint{{Key: "hold", Effect: "NoSchedule"}},
	})
	fill := strings.NewReplacer("FINGERPRINT", layout.Registration.Fingerprint()).Replace
	if text, err := json.Marshal(layout); err != nil || string(text) != fill(base) {
		t.Fatalf("got %s, %v", text, err)
	}
	for name, c := range map[string]struct{ old, new, want string }{
		"an edited label":        {`"tier":"db"`, `"tier":"web"`, "fingerprint: Invalid"},
		"an emptied fingerprint": {`FINGERPRINT`, ``, "fingerprint: Invalid"},
		"no fingerprint":         {`,"fingerprint":"FINGERPRINT"`, ``, "fingerprint: Required"},
		"a bad value":            {`"tier":"db"`, `"tier":"a\"b"`, "labels[tier]"},
		"a role for the kubelet": {`"tier":"db"`, `"node-role.kubernetes.io/a":""`, "the kubelet refuses"},
		"a bad effect":           {`"effect":"NoSchedule"`, `"effect":"Never"`, "taints[0].effect"},
		"a repeated taint":       {`"taints":[`, `"taints":[{"key":"hold","effect":"NoSchedule"},`, "taints[1]"},
		"a repeated label":       {`"tier":"db"`, `"tier":"a","tier":"db"`, "duplicate field"},
		"a misspelt key":         {`"taints":[`, `"taint":[`, "unknown field"},
	} {
		got := layout
		err := json.Unmarshal([]byte(fill(strings.Replace(base, c.old, c.new, 1))), &got)
		if err == nil || !strings.Contains(err.Error(), c.want) || !got.Equal(layout) {
			t.Errorf("%s: got the error %v, want %q and the layout unchanged", name, err, c.want)
		}
	}

	var got bootstrap.Layout
	const rolesOnly = `{"MachineLabels":{"node-role.kubernetes.io/db":""},"Annotations":{"` + capacity + `labels":"node-role.kubernetes.io/db="},"Registration":{}}`
	if err := json.Unmarshal([]byte(rolesOnly), &got); err != nil || !got.Equal(backendtest.Resolve(t, bootstrap.Pool{Roles: []string{"db"}})) {
		t.Errorf("a layout that never had a registration reads as %+v, %v", got, err)
	}
}
