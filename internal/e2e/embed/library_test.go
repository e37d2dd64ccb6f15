package embed

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/bootstrap/kairos"
	"github.com/nodekit/nodekit/bootstrap/talos"
	"github.com/nodekit/nodekit/internal/rules"
)

// helmResult is what the library's helpers gave for one pool.
type helmResult struct {
	Faults, Layout, Suffix, Talos, Talos114, V1beta1, V1beta2 string
}

// layout is the output of nodekit.layout.
type layout struct {
	MachineLabels map[string]string `json:"machineLabels"`
	Annotations   map[string]string `json:"annotations"`
	Fingerprint   string            `json:"fingerprint"`
}

func TestLibraryAgreesWithGo(t *testing.T) {
	chart := withLibrary(t, "testdata/batch")
	for _, b := range batches(t) {
		t.Run(b.name, func(t *testing.T) {
			t.Parallel()
			policy := b.options.policy(t)
			var pools []object
			for _, p := range b.pools {
				values := maps.Clone(p.values)
				if p.pool != nil {
					want, _ := policy.Resolve(*p.pool, nil)
					_, err := kairos.Backend{Format: kairos.FormatCAPIV1Beta2}.Render(want.Registration)
					values["fitsV1beta2"] = err == nil
				}
				pools = append(pools, values)
			}
			var results []helmResult
			rendered := mustTemplate(t, "batch", chart, object{"policy": b.options, "pools": pools})
			if err := json.Unmarshal(output(t, rendered), &results); err != nil || len(results) != len(pools) {
				t.Fatalf("got %d results for %d pools: %v", len(results), len(pools), err)
			}
			for i, p := range b.pools {
				if err := checkResult(policy, p, results[i]); err != nil {
					t.Fatalf("%v\npool: %s\nHelm: %+v", err, p, results[i])
				}
			}
			checkCommand(t, b, results)
		})
	}
}

func checkResult(policy bootstrap.Policy, p testPool, got helmResult) error {
	if p.pool == nil {
		if got.Faults == "" {
			return fmt.Errorf("a value of the wrong type is accepted")
		}
		return nil
	}
	want, errs := policy.Resolve(*p.pool, nil)
	if (got.Faults != "") != (len(errs) > 0) {
		return fmt.Errorf("the verdicts differ; Go: %v", errs)
	}
	if len(errs) > 0 {
		return sameFaults(got.Faults, errs, func(field string) string { return strings.Trim(strconv.Quote(field), `"`) })
	}
	var gotLayout layout
	if err := yaml.UnmarshalStrict([]byte(got.Layout), &gotLayout); err != nil {
		return err
	}
	if diff := cmp.Diff(layout{want.MachineLabels, want.Annotations, want.Registration.Fingerprint()}, gotLayout); diff != "" {
		return fmt.Errorf("layout (-Go +Helm):\n%s", diff)
	}
	if name := want.Registration.TemplateName("base"); "base"+got.Suffix != name {
		return fmt.Errorf("the template's name is %s in Go", name)
	}
	for _, text := range []string{got.Layout, got.Talos, got.Talos114, got.V1beta1, got.V1beta2} {
		if strings.ContainsAny(text, "\\$`") || text != strings.TrimSpace(text) {
			return fmt.Errorf("not safe to put in a here-document:\n%s", text)
		}
	}
	return checkFragments(want.Registration, got)
}

// checkFragments requires exactly the bytes that the Go backends write.
func checkFragments(r bootstrap.Registration, got helmResult) error {
	underJoin := func(text string) string {
		if text == "" {
			return ""
		}
		return "joinConfiguration:\n  " + strings.ReplaceAll(text, "\n", "\n  ")
	}
	for backend, text := range map[bootstrap.OSBackend]string{
		talos.Backend{}:                                  got.Talos,
		talos.Backend{Format: talos.FormatV1_14}:         got.Talos114,
		kairos.Backend{Format: kairos.FormatCAPIV1Beta1}: underJoin(got.V1beta1),
		kairos.Backend{Format: kairos.FormatCAPIV1Beta2}: underJoin(got.V1beta2),
	} {
		want, _ := backend.Render(r) // nothing, on both sides, when the labels do not fit
		if diff := cmp.Diff(strings.TrimSuffix(string(want), "\n"), text); diff != "" {
			return fmt.Errorf("%#v (-Go +Helm):\n%s", backend, diff)
		}
	}
	return nil
}

func TestLibraryFailsTheRender(t *testing.T) {
	chart := withLibrary(t, "testdata/single")
	const v1beta2 = "apiVersion: bootstrap.cluster.x-k8s.io/v1beta2"
	for name, c := range map[string]struct {
		helper, args string
		want         []string
	}{
		"every fault, with its field and fix": {"layout", `{pool: {labels: {node-role.kubernetes.io/edge: "", app.kubernetes.io/name: shop}, taints: [{key: a}]}}`, []string{
			`labels[node-role.kubernetes.io/edge]: `, `fix: remove it and add "edge" to roles [label-role]`,
			"labels[app.kubernetes.io/name]: ", "fix: use node-restriction.kubernetes.io/name", "taints[0].effect: a taint needs an effect",
		}},
		"unquoted values": {"layout", `{pool: {roles: [1], labels: {cache: on, rev: 1.10}, taints: [{key: a, value: 010, effect: NoSchedule}]}}`, []string{
			"labels[cache]: Helm read a boolean where a string belongs; fix: quote it", "labels[rev]: Helm read a number",
			"taints[0].value: Helm read a number", "roles[0]: Helm read a number",
		}},
		"path":                {"layout", `{path: "nodeGroups[md0]", pool: {roles: [a, a]}}`, []string{"nodeGroups[md0].roles[1]: ", "also at nodeGroups[md0].roles[0]"}},
		"name suffix":         {"nameSuffix", `{pool: {taints: [{key: a}]}}`, []string{rules.TaintEffect}},
		"Talos patch":         {"talos.patch", `{pool: {taints: [{key: a}]}}`, []string{rules.TaintEffect}},
		"Talos format":        {"talos.patch", `{pool: {}, format: 1.14}`, []string{`unknown Talos format "1.14"`}},
		"no content":          {"contentSuffix", `{pool: {}}`, []string{`pass "content"`}},
		"Talos labels":        {"talos.nodeLabels", `{pool: {taints: [{key: a}]}}`, []string{rules.TaintEffect}},
		"Talos taints":        {"talos.registerWithTaints", `{pool: {roles: [a b]}}`, []string{rules.RoleName}},
		"kubeadm":             {"kubeadm.nodeRegistration", `{` + v1beta2 + `, pool: {roles: [a b]}}`, []string{rules.RoleName}},
		"values for the dict": {"layout", `{labels: {a: b}}`, []string{"given no pool"}},
		"a pool of text":      {"layout", `{pool: md0}`, []string{"pool: Helm read a string where a map belongs"}},
		"misspelt argument":   {"layout", `{pool: {}, polcy: {}}`, []string{`no argument "polcy"`}},
		"bad options": {"layout", `{pool: {}, policy: {allow: [], syncLabels: ["(", "*"], allowKeys: [a, "*", "A/*", 1], reserveKeys: [a]}}`, []string{
			"policy.allow: there is no such option", "policy.syncLabels[0]: ", "policy.syncLabels[1]: ",
			"policy.allowKeys[1]: ", "policy.allowKeys[2]: ", "policy.allowKeys[3]: ", `policy.reserveKeys[0]: "a" is both allowed and reserved`,
		}},
		"an option of text":    {"layout", `{pool: {}, policy: {allowKeys: a}}`, []string{"policy.allowKeys: Helm read a string where a list belongs"}},
		"no apiVersion":        {"kubeadm.nodeRegistration", `{pool: {}}`, []string{`pass "apiVersion"`}},
		"a second node-labels": {"kubeadm.nodeRegistration", `{` + v1beta2 + `, pool: {}, kubeletExtraArgs: {node-labels: a=b}}`, []string{"kubeletExtraArgs has node-labels"}},
		"a numeric argument":   {"kubeadm.nodeRegistration", `{` + v1beta2 + `, pool: {}, kubeletExtraArgs: {v: 2}}`, []string{"kubeletExtraArgs[v]: Helm read a number"}},
		"too long for v1beta2": {"kubeadm.nodeRegistration", fmt.Sprintf(`{%s, pool: %s}`, v1beta2, labelsOfSize(1025)), []string{"labels: node-labels takes 1025 bytes"}},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := template(t, "single", chart, fmt.Sprintf("helper: nodekit.%s\nargs: %s\n", c.helper, c.args))
			wantError(t, err, c.want...)
		})
	}
}

// A chart's root has no labels or taints, so it would be taken for an empty pool.
func TestLibraryRefusesTheRootContext(t *testing.T) {
	chart := withLibrary(t, "testdata/single")
	// Cozystack gives its named templates a deep copy.
	for _, root := range []string{"$", "(deepCopy $)"} {
		writeFile(t, filepath.Join(chart, "templates", "result.yaml"), []byte(`{{ include "nodekit.layout" (dict "pool" `+root+`) }}`))
		_, err := template(t, "single", chart, "labels: {tier: gold}")
		wantError(t, err, `fix: call it with (dict "pool" .Values)`)
	}
}

// A change to this hash replaces the nodes of every chart that uses it.
func TestContentSuffixIsStable(t *testing.T) {
	const values = "helper: nodekit.contentSuffix\nargs: {pool: {gpus: [{name: a}]}, content: [1, {c: 7%, b: v1.35.6}]}"
	sum := sha256.Sum256([]byte("fingerprint:\nlabels:gpu=on\ncontent:[1,{\"b\":\"v1.35.6\",\"c\":\"7%\"}]\n"))
	got := output(t, mustTemplate(t, "single", withLibrary(t, "testdata/single"), values))
	if want := fmt.Sprintf("-%x", sum[:5]); string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
