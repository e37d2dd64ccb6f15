// Package impact_test compares where plan says that DaemonSets run with the real controller.
package impact_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/yaml"

	"github.com/nodekit/nodekit/internal/cli/clitest"
	_ "github.com/nodekit/nodekit/internal/cli/clusterapi" // as the command does
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/testenv"
)

const (
	poolCount   = 12
	daemonCount = 30
)

// A pool is written as a plain pool.
type pool struct {
	Name   string            `json:"name"`
	Zone   string            `json:"zone"`
	Labels map[string]string `json:"labels"`
	Taints []corev1.Taint    `json:"taints"`
}

// There are few keys and values, so that selectors and tolerations often match. The controller
// adds tolerations for the reserved keys, and for network-unavailable only with hostNetwork.
var (
	labelKeys = []string{"tier", "example.com/disk", "node-restriction.kubernetes.io/team"}
	reserved  = []string{corev1.TaintNodeUnschedulable, corev1.TaintNodeNetworkUnavailable, corev1.TaintNodeDiskPressure, corev1.TaintNodeUnreachable}
	taintKeys = append([]string{"dedicated", "dedicated", "nvidia.com/gpu", "on"}, reserved...)
	values    = []string{"", "1", "10", "no"}
	zones     = []string{"z1", "z2"}
	effects   = []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute, corev1.TaintEffectPreferNoSchedule}
)

type generator struct{ *rand.Rand }

func pick[T any](g generator, from []T) T { return from[g.IntN(len(from))] }

func (g generator) pool(name string) pool {
	p := pool{Name: name, Zone: pick(g, zones), Labels: map[string]string{}}
	for range g.IntN(5) {
		p.Labels[pick(g, labelKeys)] = pick(g, values)
	}
	for range g.IntN(3) {
		taint := corev1.Taint{Key: pick(g, taintKeys), Value: pick(g, values), Effect: pick(g, effects)}
		if !slices.ContainsFunc(p.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) }) {
			p.Taints = append(p.Taints, taint)
		}
	}
	return p
}

func (g generator) requirement() corev1.NodeSelectorRequirement {
	r := corev1.NodeSelectorRequirement{Key: pick(g, labelKeys), Operator: pick(g, []corev1.NodeSelectorOperator{"In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"})}
	switch {
	case g.IntN(5) == 0:
		r = corev1.NodeSelectorRequirement{Key: corev1.LabelTopologyZone, Operator: "In", Values: []string{pick(g, zones)}}
	case r.Operator == "In" || r.Operator == "NotIn":
		r.Values = []string{pick(g, values), pick(g, values)}
	case r.Operator == "Gt" || r.Operator == "Lt":
		r.Values = []string{"5"}
	}
	return r
}

func (g generator) daemonSet(name string) *appsv1.DaemonSet {
	spec := corev1.PodSpec{HostNetwork: g.IntN(2) == 0, Containers: []corev1.Container{{Name: "c", Image: "example.invalid/agent"}}}
	if g.IntN(3) == 0 {
		spec.NodeSelector = pick(g, []map[string]string{{pick(g, labelKeys): pick(g, values)}, {corev1.LabelOSStable: "linux"}})
	}
	if g.IntN(3) == 0 {
		required := &corev1.NodeSelector{NodeSelectorTerms: make([]corev1.NodeSelectorTerm, 1+g.IntN(2))}
		for i := range required.NodeSelectorTerms {
			for range 1 + g.IntN(2) {
				required.NodeSelectorTerms[i].MatchExpressions = append(required.NodeSelectorTerms[i].MatchExpressions, g.requirement())
			}
		}
		spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required}}
	}
	for range g.IntN(4) {
		t := corev1.Toleration{Key: pick(g, taintKeys), Effect: pick(g, append(effects, ""))}
		switch g.IntN(7) {
		case 0:
			t.Key, t.Operator = "", corev1.TolerationOpExists
		case 1, 2, 3:
			t.Operator = corev1.TolerationOpExists
		default:
			t.Value = pick(g, values)
		}
		if t.Effect == corev1.TaintEffectNoExecute && g.IntN(2) == 0 {
			t.TolerationSeconds = new(int64(60))
		}
		spec.Tolerations = append(spec.Tolerations, t)
	}
	labels := map[string]string{"app": name}
	return &appsv1.DaemonSet{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: "DaemonSet"},
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: corev1.NamespaceDefault},
		Spec: appsv1.DaemonSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: spec},
		},
	}
}

func TestTheDaemonSetControllerAgrees(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(testenv.Seed(t), 0))}
	cluster := testenv.Start(t, testenv.Options{})
	client := kubernetes.NewForConfigOrDie(cluster.Config)

	// Each version of a pool has a node, and one without its taints. The first two pools are new.
	var before, after []pool
	for i := range poolCount {
		name := fmt.Sprint("pool-", i)
		was, is := g.pool(name), g.pool(name)
		if i%2 == 0 {
			is.Zone, is.Labels = was.Zone, was.Labels
		}
		after = append(after, is)
		if i >= 2 {
			before = append(before, was)
			addNodes(t, client, "before", was)
		}
		addNodes(t, client, "after", is)
	}
	daemons := map[string]*appsv1.DaemonSet{}
	for i := range daemonCount {
		daemon := g.daemonSet(fmt.Sprint("daemon-", i))
		daemons[daemon.Name] = daemon
		create(t, client, daemon)
	}
	cluster.StartControllerManager(t, "--controllers=daemonset-controller")
	runs := settledPods(t, client)

	// The workloads are read back as kubectl prints them, pods and all.
	listed, err := client.AppsV1().DaemonSets("").List(t.Context(), metav1.ListOptions{})
	must(t, err)
	pods, err := client.CoreV1().Pods("").List(t.Context(), metav1.ListOptions{})
	must(t, err)
	listed.APIVersion, listed.Kind, pods.APIVersion, pods.Kind = "apps/v1", "DaemonSetList", "v1", "PodList"
	clitest.InFolder(t, map[string]string{
		"before.json": jsonStream(t, before...), "after.json": jsonStream(t, after...),
		"live/daemonsets.json": jsonStream(t, listed), "live/pods.json": jsonStream(t, pods),
	})
	run := func(args ...string) clitest.Result {
		return clitest.Run(t, "", append(args, "--workloads", "live", "--allow-key", strings.Join(reserved, ","), "-o", "json")...)
	}

	schedule := clitest.JSON[report.Schedule](t, run("schedule", "--pools", "after.json"))
	if len(schedule.Workloads) != daemonCount || len(schedule.Findings) > 0 {
		t.Fatalf("got %d workloads and the findings %v", len(schedule.Workloads), schedule.Findings)
	}
	for _, w := range schedule.Workloads {
		for _, p := range after {
			if got, want := slices.Contains(w.Feasible, p.Name), runs.Has(placement{nameOf(w.Object), "after-" + p.Name}); got != want {
				t.Errorf("%s on %+v: schedule says %v, and the controller %v\n%s", w.Object, p, got, want, jsonStream(t, daemons[nameOf(w.Object)]))
			}
		}
	}

	reported := map[placement]report.Finding{}
	for _, f := range clitest.JSON[clitest.Plan](t, run("plan", "before.json", "after.json")).Findings {
		if f.Rule == "daemon-excluded" {
			reported[placement{nameOf(f.Object), "after-" + f.Pool}] = f
		}
	}
	for name := range daemons {
		for _, p := range after {
			on := func(version string) bool { return runs.Has(placement{name, version + "-" + p.Name}) }
			want := !on("after") && (on("before") || on("untainted-after") && !on("untainted-before"))
			if f, got := reported[placement{name, "after-" + p.Name}]; got != want {
				t.Errorf("%s on %+v: plan reports %+v, and the controller's verdict is %v", name, p, f, want)
			}
		}
	}

	// With the suggested tolerations pasted in, the controller starts the missing pods.
	fixed := map[string]*appsv1.DaemonSet{}
	var expected []placement
	for at, f := range reported {
		snippet, tolerates := strings.CutPrefix(f.Fix, "add to its tolerations: ")
		if !tolerates {
			continue
		}
		var added []corev1.Toleration
		must(t, yaml.UnmarshalStrict([]byte(snippet), &added))
		at.daemon += "-fixed"
		if fixed[at.daemon] == nil {
			fixed[at.daemon] = daemons[nameOf(f.Object)].DeepCopy()
			fixed[at.daemon].Name = at.daemon
			fixed[at.daemon].Spec.Selector.MatchLabels["app"], fixed[at.daemon].Spec.Template.Labels["app"] = at.daemon, at.daemon
		}
		spec := &fixed[at.daemon].Spec.Template.Spec
		spec.Tolerations, expected = append(spec.Tolerations, added...), append(expected, at)
	}
	for _, daemon := range fixed {
		create(t, client, daemon)
	}
	runs = settledPods(t, client)
	for _, at := range expected {
		if !runs.Has(at) {
			t.Errorf("the fix does not bring %s to %s", at.daemon, at.node)
		}
	}
	t.Logf("%d of %d pairs newly excluded; %d fixes applied", len(reported), poolCount*daemonCount, len(expected))
	if len(expected) == 0 {
		t.Error("the generated fleet has no exclusion by a taint")
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func nameOf(object string) string { return object[strings.LastIndex(object, "/")+1:] }

func jsonStream[T any](t *testing.T, values ...T) string {
	t.Helper()
	var text strings.Builder
	for _, value := range values {
		must(t, json.NewEncoder(&text).Encode(value))
	}
	return text.String()
}

func create(t *testing.T, client kubernetes.Interface, daemon *appsv1.DaemonSet) {
	t.Helper()
	_, err := client.AppsV1().DaemonSets(daemon.Namespace).Create(t.Context(), daemon, metav1.CreateOptions{})
	must(t, err)
}

func addNodes(t *testing.T, client kubernetes.Interface, version string, p pool) {
	t.Helper()
	labels := map[string]string{corev1.LabelOSStable: "linux", corev1.LabelTopologyZone: p.Zone}
	maps.Copy(labels, p.Labels)
	for prefix, taints := range map[string][]corev1.Taint{version: p.Taints, "untainted-" + version: nil} {
		node, err := client.CoreV1().Nodes().Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: prefix + "-" + p.Name, Labels: labels}}, metav1.CreateOptions{})
		must(t, err)
		node.Spec.Taints = taints // in place of the not-ready taint that admission adds
		_, err = client.CoreV1().Nodes().Update(t.Context(), node, metav1.UpdateOptions{})
		must(t, err)
	}
}

type placement struct{ daemon, node string }

// settledPods waits until the controller has created every pod that it wants.
func settledPods(t *testing.T, client kubernetes.Interface) sets.Set[placement] {
	t.Helper()
	must(t, wait.PollUntilContextTimeout(t.Context(), 500*time.Millisecond, 10*time.Minute, true, func(ctx context.Context) (bool, error) {
		list, err := client.AppsV1().DaemonSets("").List(ctx, metav1.ListOptions{})
		return err == nil && !slices.ContainsFunc(list.Items, func(d appsv1.DaemonSet) bool {
			return d.Status.ObservedGeneration != d.Generation || d.Status.CurrentNumberScheduled != d.Status.DesiredNumberScheduled
		}), err
	}))
	pods, err := client.CoreV1().Pods("").List(t.Context(), metav1.ListOptions{})
	must(t, err)
	runs := sets.New[placement]()
	for _, pod := range pods.Items {
		term := pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0]
		runs.Insert(placement{pod.Labels["app"], term.MatchFields[0].Values[0]})
	}
	return runs
}
