package disruption

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"
)

type recordedCase struct {
	Owner      string            `json:"owner"`
	Pods       []string          `json:"pods"`
	Replicas   int               `json:"replicas"`
	Budgets    []json.RawMessage `json:"budgets"`
	Invalid    bool              `json:"invalid"`
	SyncFailed bool              `json:"syncFailed"`
	Status     [][4]int          `json:"status"`
	Answers    []int             `json:"answers"`
}

func ownedPod(kind, name string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "a"}}}
	if kind != "" {
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: kind, Name: name, Controller: new(true)}}
	}
	return pod
}

// owners returns the kind that the pods name, and the controllers that there are.
func (c *recordedCase) owners() (string, []Controller) {
	switch c.Owner {
	case "none":
		return "", nil
	case "Job", "DaemonSet":
		return c.Owner, nil
	case "StatefulSet":
		return c.Owner, []Controller{{Kind: c.Owner, Name: "a", Replicas: c.Replicas}}
	case "Deployment":
		return "ReplicaSet", []Controller{
			{Kind: "ReplicaSet", Name: "a", Deployment: "d"}, {Kind: c.Owner, Name: "d", Replicas: c.Replicas},
		}
	}
	return "ReplicaSet", []Controller{{Kind: "ReplicaSet", Name: "a", Replicas: c.Replicas, WithoutScale: c.Owner == "MissingReplicaSet"}}
}

func (c *recordedCase) budgets(t *testing.T) (budgets []*policyv1.PodDisruptionBudget, valid bool) {
	valid = true
	for i, edit := range c.Budgets {
		fields := map[string]json.RawMessage{"selector": []byte(`{"matchLabels": {"app": "a"}}`)}
		must(t, json.Unmarshal(edit, &fields))
		text, err := json.Marshal(fields)
		must(t, err)
		b := &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("b", i)}}
		must(t, yaml.UnmarshalStrict(text, &b.Spec))
		budgets, valid = append(budgets, b), valid && len(Validate(&b.Spec, nil)) == 0
	}
	return budgets, valid
}

func TestRecordedEvictions(t *testing.T) {
	text, err := os.ReadFile("testdata/evictions.yaml")
	must(t, err)
	var cases map[string]*recordedCase
	must(t, yaml.UnmarshalStrict(text, &cases))
	if len(cases) != 78 {
		t.Fatalf("%d cases were read", len(cases))
	}
	for name, c := range cases {
		t.Run(name, c.replay)
	}
}

func (c *recordedCase) replay(t *testing.T) {
	if c.Pods == nil {
		c.Pods = []string{"Ready", "Ready", "Ready"}
	}
	if c.Replicas == 0 {
		c.Replicas = len(c.Pods)
	}
	budgets, valid := c.budgets(t)
	if valid == c.Invalid {
		t.Fatalf("valid: %v", valid)
	}
	if c.Invalid {
		return
	}
	kind, controllers := c.owners()
	index := NewIndex(budgets, controllers)
	counts := index.NewCounts()
	members, health, healthy := make([]Member, len(c.Pods)), make([]Health, len(c.Pods)), make([]int, len(c.Pods))
	for i, state := range c.Pods {
		pod := ownedPod(kind, "a")
		state, bare := strings.CutSuffix(state, "/bare")
		if bare {
			pod.OwnerReferences = nil
		}
		members[i], health[i] = index.Member(pod), map[string]Health{"Ready": Ready, "NotReady": NotReady}[state]
		if health[i] == Ready {
			healthy[i] = 1
		}
		counts.Add(&members[i], 1, healthy[i])
	}

	_, statuses := counts.Judge(&members[0], health[0])
	for i, s := range statuses {
		got := [4]int{s.ExpectedPods, s.CurrentHealthy, s.DesiredHealthy, s.DisruptionsAllowed}
		if c.SyncFailed != (s.OwnerWithoutScale != "") || !c.SyncFailed && got != c.Status[i] {
			t.Errorf("budget %d: %+v, want %v", i, s, c.Status)
		}
	}
	for i, want := range c.Answers {
		if want == 0 {
			continue
		}
		if got, _ := counts.Judge(&members[i], health[i]); got != want {
			t.Fatalf("pod %d: %d, want %d", i, got, want)
		}
		if want == Evicted {
			counts.Add(&members[i], -1, -healthy[i])
		}
	}
}

func TestControllersThatAreNotListed(t *testing.T) {
	failed := []metav1.Condition{{Type: policyv1.DisruptionAllowedCondition, Reason: policyv1.SyncFailedReason}}
	deployment := []Controller{{Kind: "Deployment", Name: "web", Replicas: 7}}
	for name, c := range map[string]struct {
		controllers []Controller
		live        policyv1.PodDisruptionBudgetStatus
		want        Status
	}{
		"the pods that are not terminating": {want: Status{ExpectedPods: 2, Assumed: true}},
		"the Deployment, by the hash":       {controllers: deployment, want: Status{ExpectedPods: 7}},
		"the live status":                   {live: policyv1.PodDisruptionBudgetStatus{ExpectedPods: 5}, want: Status{ExpectedPods: 5}},
		"a live failure": {
			live: policyv1.PodDisruptionBudgetStatus{Conditions: failed}, want: Status{OwnerWithoutScale: "a controller of its pods"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			spec := policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}, MaxUnavailable: new(intstr.FromInt32(9))}
			index := NewIndex([]*policyv1.PodDisruptionBudget{{Spec: spec, Status: c.live}}, c.controllers)
			counts := index.NewCounts()
			var m Member
			for _, deleted := range []*metav1.Time{nil, nil, {}} {
				pod := ownedPod("ReplicaSet", "web-5d8f")
				pod.Labels["pod-template-hash"], pod.DeletionTimestamp = "5d8f", deleted
				m = index.Member(pod)
				counts.Add(&m, 1, 0)
			}
			_, got := counts.Judge(&m, Inactive)
			c.want.Object = got[0].Object
			if got[0] != c.want {
				t.Errorf("got %+v, want %+v", got[0], c.want)
			}
		})
	}
}

func TestEachBudgetIsFoundOnce(t *testing.T) {
	var budgets []*policyv1.PodDisruptionBudget
	must(t, yaml.UnmarshalStrict([]byte(`
- {metadata: {name: twice}, spec: {selector: {matchLabels: {app: a}}}}
- {metadata: {name: twice, namespace: default}, spec: {selector: {matchLabels: {app: a}}}}
- {metadata: {name: in}, spec: {selector: {matchExpressions: [{key: app, operator: In, values: [a, b, a]}]}}}
- {metadata: {name: not-in}, spec: {selector: {matchExpressions: [{key: tier, operator: NotIn, values: [db]}]}}}
- {metadata: {name: half}, spec: {selector: {matchLabels: {app: a, tier: db}}}}
- {metadata: {name: elsewhere, namespace: other}, spec: {selector: {}}}
`), &budgets))
	var got []string
	for _, b := range NewIndex(budgets, nil).Member(ownedPod("", "")).budgets {
		got = append(got, b.object.Name)
	}
	if want := []string{"in", "not-in", "twice"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
