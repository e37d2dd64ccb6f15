package pools_test

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/bootstrap/bootstraptest"
	"github.com/nodekit/nodekit/bootstrap/kairos"
	"github.com/nodekit/nodekit/bootstrap/talos"
	"github.com/nodekit/nodekit/internal/backendtest"
	"github.com/nodekit/nodekit/internal/testenv"
)

var readers = map[bootstrap.OSBackend]backendtest.Reader{
	talos.Backend{}: backendtest.ReadTalos,
	kairos.Backend{Format: kairos.FormatCAPIV1Beta1}: backendtest.ReadV1Beta1,
	kairos.Backend{Format: kairos.FormatCAPIV1Beta2}: backendtest.ReadV1Beta2,
	kairos.Backend{Format: kairos.FormatCloudConfig}: backendtest.ReadCloudConfig,
}

// bases returns a config for each backend, all with the same label and taint.
func bases(t *testing.T) map[bootstrap.OSBackend]string {
	all := map[bootstrap.OSBackend]string{}
	for backend := range readers {
		if backend, ok := backend.(kairos.Backend); ok {
			all[backend] = kairosBase(t, string(backend.Format))
		}
	}
	all[talos.Backend{}] = readFile(t, filepath.Join(testenv.Root(t), "bootstrap", "talos", "testdata", "worker.yaml"))
	return all
}

func TestBackendsReadBackAlikeInAnyOrder(t *testing.T) {
	bases, pools := bases(t), bootstraptest.ValidPool()
	rapid.Check(t, func(t *rapid.T) {
		pool := pools.Draw(t, "pool")
		r := backendtest.Resolve(t, pool).Registration
		pool.Roles, pool.Taints = rapid.Permutation(pool.Roles).Draw(t, "roles"), rapid.Permutation(pool.Taints).Draw(t, "taints")
		shuffled := backendtest.Resolve(t, pool).Registration
		for backend, base := range bases {
			merged := backendtest.Merge(t, backend, base, r)
			if got := readers[backend].Summary(t, merged); got != withBase(r) {
				t.Fatalf("%#v gives %s, want %s", backend, got, withBase(r))
			}
			if other := backendtest.Merge(t, backend, base, shuffled); !bytes.Equal(other, merged) {
				t.Fatalf("%#v gives:\n%s\nand in another order:\n%s", backend, merged, other)
			}
		}
	})
}

// https://github.com/kubernetes-sigs/cluster-api/issues/1719
func TestRolesAndSyncedLabelsKeepBootstrapText(t *testing.T) {
	bases, pools := bases(t), bootstraptest.ValidPool()
	rapid.Check(t, func(t *rapid.T) {
		pool := pools.Draw(t, "pool")
		r := backendtest.Resolve(t, bootstrap.Pool{Roles: append(pool.Roles, "batch-processing-nodes"), Labels: synced(pool.Labels)}).Registration
		for backend, base := range bases {
			fragment, err := backend.Render(r)
			if merged := backendtest.Merge(t, backend, base, r); err != nil || fragment != nil || string(merged) != base || r.TemplateName("pool") != "pool" {
				t.Fatalf("%#v gives %v, the fragment %q, the name %s and:\n%s", backend, err, fragment, r.TemplateName("pool"), merged)
			}
		}
	})
}

func TestGPUPoolKeepsItsBootstrapText(t *testing.T) {
	const base = "machine:\n   nodeLabels: { gpu: \"on\" }   # for the device plugin\n"
	r := backendtest.Resolve(t, bootstrap.Pool{GPUCount: 1, PlatformLabels: map[string]string{"gpu": "on"}}).Registration
	if merged := backendtest.Merge(t, talos.Backend{}, base, r); string(merged) != base || r.TemplateName("pool") != "pool" {
		t.Errorf("got the name %s and:\n%s", r.TemplateName("pool"), merged)
	}
}

// A template that keeps its name never reaches the nodes.
// https://github.com/cozystack/cozystack/issues/3515
func TestNewBootstrapTextHasANewName(t *testing.T) {
	for key, wantEffect := range map[string]bootstrap.Effect{"tier": bootstrap.EffectReplace, "node-restriction.kubernetes.io/tier": bootstrap.EffectInPlace} {
		from, to := bootstrap.Pool{Labels: map[string]string{"team": "ml", key: "a"}}, bootstrap.Pool{Labels: map[string]string{"team": "ml", key: "b"}}
		plan, errs := bootstrap.Policy{}.Plan(from, to, nil)
		if len(errs) > 0 || plan.Effect() != wantEffect {
			t.Fatalf("%s: got %s and %v", key, plan.Effect(), errs)
		}
		before, after := backendtest.Resolve(t, from).Registration, plan.Layout.Registration
		renamed := before.TemplateName("pool") != after.TemplateName("pool")
		for backend, base := range bases(t) {
			text := backendtest.Merge(t, backend, base, after)
			changed := !bytes.Equal(backendtest.Merge(t, backend, base, before), text)
			if changed != renamed || renamed != (wantEffect == bootstrap.EffectReplace) || strings.Contains(string(text), "node-restriction") {
				t.Errorf("%s, %#v: text changed: %t; name changed: %t", key, backend, changed, renamed)
			}
		}
	}
}
