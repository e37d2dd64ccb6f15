package scheduling

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/nodekit/nodekit/scheduling"
)

// compareAdmission sends templates, most of them damaged, to the API server as dry runs.
func (r *realCluster) compareAdmission(t *testing.T, firstSeed, count int) {
	s, err := compile(&world{})
	must(t, err)
	refused := 0
	compare := func(name string, template *corev1.Pod) {
		fail := func(format string, args ...any) {
			t.Errorf("%s: "+format+"\n%s", slices.Concat([]any{name}, args, []any{&world{Pending: []*corev1.Pod{template}}})...)
		}
		admitted, err := r.client.CoreV1().Pods(template.Namespace).Create(t.Context(), template, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		faults := scheduling.Validate(template, nil)
		switch {
		case apierrors.IsInvalid(err):
			refused++
			if len(faults) == 0 {
				fail("Validate accepts what the API server refuses: %v", err)
			}
		case err != nil:
			fail("%v", err)
		case len(faults) > 0:
			fail("Validate refuses what the API server accepts: %v", faults)
		default:
			if diff := diffScheduling(admitted, s.Admit(template)); diff != "" {
				fail("Admit differs (-API server +Admit):\n%s", diff)
			}
			if diff := diffScheduling(admitted, s.Admit(admitted)); diff != "" {
				fail("Admit changes an admitted pod:\n%s", diff)
			}
			if faults := scheduling.Validate(admitted, nil); len(faults) > 0 {
				fail("Validate refuses the admitted pod: %v", faults)
			}
		}
	}
	for name, c := range recorded(t, "templates") {
		for _, template := range c.Pending {
			compare(name+"/"+template.Name, template)
		}
	}
	refused = 0
	for seed := firstSeed; seed < firstSeed+count; seed++ {
		template := damagedPods.Example(seed)
		compare(template.Name, template)
	}
	if refused < count/5 || refused > count*4/5 {
		t.Errorf("the API server refused %d of %d templates, which tests one side only", refused, count)
	}
	t.Logf("%d templates, %d of them refused", count, refused)
}

// sameRequirementOnce hides a repeated requirement, which selects the same pods.
var sameRequirementOnce = cmpopts.AcyclicTransformer("compact", func(s metav1.LabelSelector) metav1.LabelSelector {
	s.MatchExpressions = slices.CompactFunc(slices.Clone(s.MatchExpressions), func(a, b metav1.LabelSelectorRequirement) bool { return cmp.Equal(a, b) })
	return s
})

func diffScheduling(a, b *corev1.Pod) string {
	fields := func(pod *corev1.Pod) corev1.PodSpec {
		containers := func(list []corev1.Container) (out []corev1.Container) {
			for _, c := range list {
				ports := slices.Clone(c.Ports)
				each(ports, func(p *corev1.ContainerPort) {
					if p.Protocol == "" {
						p.Protocol = corev1.ProtocolTCP
					}
				})
				out = append(out, corev1.Container{Resources: c.Resources, Ports: ports, RestartPolicy: c.RestartPolicy})
			}
			return out
		}
		s := pod.Spec
		out := corev1.PodSpec{
			InitContainers: containers(s.InitContainers), Containers: containers(s.Containers), Overhead: s.Overhead,
			NodeSelector: s.NodeSelector, Affinity: s.Affinity, Tolerations: s.Tolerations,
			TopologySpreadConstraints: s.TopologySpreadConstraints, Priority: s.Priority,
		}
		// Pod-level limits mean nothing to the scheduler.
		out.Resources = &corev1.ResourceRequirements{Requests: orNew(s.Resources).Requests}
		if s.Priority == nil {
			out.Priority = new(int32(0))
		}
		return out
	}
	return cmp.Diff(fields(a), fields(b), cmpopts.EquateEmpty(), sameRequirementOnce)
}

// damagedPods draws a valid template and, mostly, changes one value in its scheduling fields.
var damagedPods = rapid.Custom(func(t *rapid.T) *corev1.Pod {
	d := newDice(t, 0)
	pod := d.pod("pod")
	text, err := json.Marshal(pod.Spec)
	if err != nil {
		t.Fatal(err)
	}
	var spec map[string]any
	if err := json.Unmarshal(text, &spec); err != nil {
		t.Fatal(err)
	}
	var edits []func()
	collect := func(object map[string]any, keys ...string) {
		for _, key := range keys {
			if value, ok := object[key]; ok {
				edits = append(edits, d.edits(key, value, func(v any) { object[key] = v })...)
			}
		}
	}
	collect(spec, "nodeSelector", "affinity", "tolerations", "topologySpreadConstraints", "resources", "hostNetwork")
	initContainers, _ := spec["initContainers"].([]any)
	for _, c := range slices.Concat(initContainers, spec["containers"].([]any)) {
		collect(c.(map[string]any), "ports")
		if d.has(withResources) {
			collect(c.(map[string]any), "resources")
		}
	}
	if len(edits) == 0 || d.oneIn(8) {
		return pod
	}
	pick(d, edits...)()
	if text, err = json.Marshal(spec); err != nil {
		t.Fatal(err)
	}
	pod.Spec = corev1.PodSpec{}
	if err := json.Unmarshal(text, &pod.Spec); err != nil {
		t.Fatal(err)
	}
	return pod
})

var (
	oddWords = []string{"", "a", "-1", "7", "bad word", "UPPER", "a/b/c", "a..b", "example.com/", "rev", "app", strings.Repeat("a", 64)}
	oddByKey = map[string][]string{
		"operator":           {"", "In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "Equal", "in"},
		"effect":             {"", "NoSchedule", "PreferNoSchedule", "NoExecute", "Never"},
		"whenUnsatisfiable":  {"", "DoNotSchedule", "ScheduleAnyway"},
		"protocol":           {"", "TCP", "UDP", "SCTP", "tcp"},
		"hostIP":             {"", "0.0.0.0", "192.0.2.1"},
		"topologyKey":        {"", zoneKey, corev1.LabelHostname, "bad word", "a/b/c"},
		"nodeAffinityPolicy": {"", "Honor", "honor"},
	}
	oddQuantities    = []string{"0", "-1", "1", "100m", "1500m", "0.0001", "3Mi", "4Mi", "64Gi"}
	oddResourceNames = []string{
		"cpu", "memory", "pods", "storage", "gpu", "ephemeral-storage", "hugepages-1Gi", "hugepages-2Mi", "hugepages-x",
		"example.com/gpu", "kubernetes.io/gpu", "requests.example.com/gpu", "bad word",
	}
)

// edits returns one change for the value and one for each value inside it.
func (d dice) edits(key string, value any, set func(any)) []func() {
	var out []func()
	switch v := value.(type) {
	case bool:
		out = append(out, func() { set(!v) })
	case float64:
		out = append(out, func() { set(pick(d, 0, -1, 1, 80, 100, 101, 443, 65535, 65536)) })
	case string:
		words := oddByKey[key]
		if words == nil {
			words = oddWords
		}
		out = append(out, func() { set(pick(d, words...)) })
	case []any:
		out = append(out, func() { set(pick(d, []any{}, v[1:], append(v, v[0]))) })
		for i := range v {
			out = append(out, d.edits(key, v[i], func(item any) { v[i] = item })...)
		}
	case map[string]any:
		isResources := key == "requests" || key == "limits"
		for _, name := range slices.Sorted(maps.Keys(v)) {
			rename := func(to []string) func() {
				return func() {
					item := v[name]
					delete(v, name)
					v[pick(d, to...)] = item
				}
			}
			switch {
			case isResources:
				out = append(out, rename(oddResourceNames), func() { v[name] = pick(d, oddQuantities...) })
			case key == "matchLabels" || key == "nodeSelector":
				out = append(out, rename(oddWords), func() { v[name] = pick(d, oddWords...) })
			default:
				out = append(out, d.edits(name, v[name], func(item any) { v[name] = item })...)
			}
			if d.oneIn(3) {
				out = append(out, func() { delete(v, name) })
			}
		}
	}
	return out
}
