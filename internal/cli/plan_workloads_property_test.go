package cli_test

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/nodekit/nodekit/internal/cli"
	"github.com/nodekit/nodekit/internal/cli/clitest"
	"github.com/nodekit/nodekit/internal/report"
)

// Few words make rules collide, and these are the ones that YAML misreads.
var (
	drawnKey    = rapid.SampledFrom([]string{"on", "1e3", "example.com/team"})
	drawnValue  = rapid.SampledFrom([]string{"", "010", "no", "ml"})
	drawnEffect = rapid.SampledFrom([]corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute, corev1.TaintEffectPreferNoSchedule})
)

func asJSON[T any](t *rapid.T, value T) string {
	text, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func drawFleet(t *rapid.T) (pools []string) {
	taint := rapid.Custom(func(t *rapid.T) corev1.Taint {
		return corev1.Taint{Key: drawnKey.Draw(t, "key"), Value: drawnValue.Draw(t, "value"), Effect: drawnEffect.Draw(t, "effect")}
	})
	for _, name := range rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"a", "b", "c"}), 1, 3, rapid.ID).Draw(t, "pools") {
		pools = append(pools, fmt.Sprintf("{name: %s, maxReplicas: %d, %s, labels: %s, taints: %s}", name, 3-rapid.IntRange(0, 3).Draw(t, "max"),
			rapid.SampledFrom([]string{"instanceType: u1.large", "instanceType: u1.small", oneGPU, "instanceType: unknown"}).Draw(t, "size"),
			asJSON(t, rapid.MapOfN(drawnKey, drawnValue, 0, 2).Draw(t, "labels")),
			asJSON(t, rapid.SliceOfNDistinct(taint, 0, 2, func(t corev1.Taint) string { return t.Key + string(t.Effect) }).Draw(t, "taints"))))
	}
	return pools
}

type drawnWorkload struct {
	kind, name, spec string
	tolerations      []corev1.Toleration
}

func drawWorkloads(t *rapid.T) (workloads []drawnWorkload) {
	toleration := rapid.Custom(func(t *rapid.T) corev1.Toleration {
		return corev1.Toleration{Key: drawnKey.Draw(t, "key"), Value: drawnValue.Draw(t, "value")}
	})
	for _, name := range []string{"logs", "nvidia-device-plugin", "web", "ml"} {
		w := drawnWorkload{kind: "DaemonSet", name: name, tolerations: rapid.SliceOfN(toleration, 0, 2).Draw(t, "tolerations")}
		w.spec = "nodeSelector: " + asJSON(t, rapid.MapOfN(drawnKey, drawnValue, 0, 1).Draw(t, "selector"))
		if len(workloads) >= 2 {
			w.kind, w.spec = "Deployment", w.spec+", "+asking(rapid.SampledFrom([]string{"cpu: 100m", "cpu: 1", "nvidia.com/gpu: 1"}).Draw(t, "size"))
		}
		workloads = append(workloads, w)
	}
	return workloads
}

func planDrawn(t *testing.T, rt *rapid.T, before, after []string, workloads []drawnWorkload) report.Findings {
	var documents []string
	for _, w := range workloads {
		documents = append(documents, fmt.Sprintf("{apiVersion: apps/v1, kind: %s, metadata: {name: %s}, spec: {replicas: 3, %s}}",
			w.kind, w.name, template(w.name, w.spec+", tolerations: "+asJSON(rt, w.tolerations))))
	}
	for name, content := range map[string][]string{"old.yaml": before, "new.yaml": after} {
		if err := os.WriteFile(name, []byte(stream(content...)), 0o600); err != nil {
			rt.Fatal(err)
		}
	}
	result := clitest.Run(t, stream(documents...), "plan", "old.yaml", "new.yaml", "--workloads", "-", "-o", "json")
	if result.Code > 1 {
		rt.Fatal(result.Stderr)
	}
	return clitest.JSON[clitest.Plan](t, result).Findings
}

func TestAnUnchangedFleetYieldsNoFindings(t *testing.T) {
	t.Chdir(t.TempDir())
	rapid.Check(t, func(rt *rapid.T) {
		pools, workloads := drawFleet(rt), drawWorkloads(rt)
		if findings := planDrawn(t, rt, pools, rapid.Permutation(pools).Draw(rt, "order"), workloads); len(findings) > 0 {
			rt.Fatal(findings)
		}
		// A further pool that takes nothing makes the whole analysis run.
		idle := sized("idle", "taints: [{key: idle, effect: NoSchedule}]")
		for _, f := range planDrawn(t, rt, append(slices.Clone(pools), idle), pools, workloads) {
			if f.Rule != "not-evaluated" && f.Rule != "workload-unschedulable" {
				rt.Fatal(f)
			}
		}
	})
}

func TestAPastedFixRemovesItsFinding(t *testing.T) {
	t.Chdir(t.TempDir())
	applied := 0
	rapid.Check(t, func(rt *rapid.T) {
		before, after, workloads := drawFleet(rt), drawFleet(rt), drawWorkloads(rt)
		for _, f := range planDrawn(t, rt, before, after, workloads) {
			advice, snippet, found := strings.Cut(f.Fix, "add to its tolerations: ")
			if !found || strings.Contains(advice, "labels") {
				continue
			}
			var added []corev1.Toleration
			if err := yaml.UnmarshalStrict([]byte(snippet), &added); err != nil {
				rt.Fatalf("%q: %v", f.Fix, err)
			}
			fixed := slices.Clone(workloads)
			w := &fixed[slices.IndexFunc(fixed, func(w drawnWorkload) bool { return strings.HasSuffix(f.Object, "/"+w.name) })]
			w.tolerations = slices.Concat(w.tolerations, added)
			applied++
			for _, left := range planDrawn(t, rt, before, after, fixed) {
				// A reason that the taint stood in front of, such as size, is a finding of its own.
				if left.Rule == f.Rule && left.Pool == f.Pool && left.Object == f.Object && left.Field == f.Field {
					rt.Fatalf("after %q, there is still %+v", f.Fix, left)
				}
			}
		}
	})
	if applied == 0 {
		t.Error("no fix was suggested")
	}
}

// largeFleet has 20 teams. The change taints one pool of each, and takes the label
// from all of the first team's.
func largeFleet(pools, workloads int) map[string]string {
	const teams = 20
	var before, after, work []string
	for i := range pools {
		describe := func(key, further string) string {
			return fmt.Sprintf("name: pool-%d\nmaxReplicas: 100000\ninstanceType: %s\nzone: z%d\nlabels:\n  %s: t%d\n%s",
				i, []string{"u1.xlarge", "u1.2xlarge", "cx1.4xlarge"}[i%3], i/teams%3, key, i%teams, further)
		}
		before = append(before, describe("team", ""))
		switch {
		case i%teams == 0:
			after = append(after, describe("squad", ""))
		case i < teams:
			after = append(after, describe("team", "taints: [{key: dedicated, effect: NoSchedule}]"))
		default:
			after = append(after, describe("team", ""))
		}
	}
	for i := range 10 {
		work = append(work, daemonSet(fmt.Sprint("agent-", i), asking("cpu: 10m")))
	}
	for i := range workloads {
		var rules string
		if i%3 > 0 {
			rules = fmt.Sprintf("      nodeSelector:\n        team: t%d\n", i%teams)
		}
		if i%10 == 1 {
			rules += fmt.Sprintf("      topologySpreadConstraints:\n      - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: app-%d}}}\n", i)
		}
		work = append(work, fmt.Sprintf(`apiVersion: apps/v1
kind: Deployment
metadata:
  name: app-%d
  namespace: ns-%d
spec:
  replicas: %d
  selector:
    matchLabels: {app: app-%[1]d}
  template:
    metadata:
      labels: {app: app-%[1]d}
    spec:
%[4]s      containers:
      - name: app
        image: example.com/app:1
        resources:
          requests: {cpu: %dm, memory: %dMi}`, i, i%50, 1+i%5, rules, 50+i%997, 64+i%1009))
	}
	return map[string]string{"old.yaml": stream(before...), "new.yaml": stream(after...), "work.yaml": stream(work...)}
}

func BenchmarkWorkloads(b *testing.B) {
	for _, command := range [][]string{{"plan", "old.yaml", "new.yaml"}, {"schedule", "--pools", "new.yaml"}} {
		for _, workloads := range []int{5_000, 50_000} {
			b.Run(fmt.Sprintf("%s/200-pools/%d-workloads", command[0], workloads), func(b *testing.B) {
				clitest.InFolder(b, largeFleet(200, workloads))
				b.ReportAllocs()
				for b.Loop() {
					if code := cli.Run(b.Context(), append(command, "--workloads", "work.yaml"), strings.NewReader(""), io.Discard, os.Stderr); code != 1 {
						b.Fatalf("exit code %d, want 1 for the stranded workloads", code)
					}
				}
			})
		}
	}
}
