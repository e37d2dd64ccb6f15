package schedgen

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"
)

// MutatedPods draws a valid template and usually changes one value in its scheduling fields,
// which may make it invalid.
func MutatedPods() *rapid.Generator[*corev1.Pod] { return rapid.Custom(mutatedPod) }

func mutatedPod(t *rapid.T) *corev1.Pod {
	g := newGenerator(t, 0)
	pod := g.pod("pod")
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
				edits = append(edits, g.edits(key, value, func(v any) { object[key] = v })...)
			}
		}
	}
	collect(spec, "nodeSelector", "affinity", "tolerations", "topologySpreadConstraints", "resources", "hostNetwork")
	initContainers, _ := spec["initContainers"].([]any)
	for _, c := range slices.Concat(initContainers, spec["containers"].([]any)) {
		collect(c.(map[string]any), "ports")
		if g.has(WithResources) {
			collect(c.(map[string]any), "resources")
		}
	}
	if len(edits) == 0 || g.oneIn(8) {
		return pod
	}
	pick(g, edits...)()
	if text, err = json.Marshal(spec); err != nil {
		t.Fatal(err)
	}
	pod.Spec = corev1.PodSpec{}
	if err := json.Unmarshal(text, &pod.Spec); err != nil {
		t.Fatal(err)
	}
	return pod
}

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
func (g generator) edits(key string, value any, set func(any)) []func() {
	var out []func()
	switch v := value.(type) {
	case bool:
		out = append(out, func() { set(!v) })
	case float64:
		out = append(out, func() { set(pick(g, 0, -1, 1, 80, 100, 101, 443, 65535, 65536)) })
	case string:
		words := oddByKey[key]
		if words == nil {
			words = oddWords
		}
		out = append(out, func() { set(pick(g, words...)) })
	case []any:
		out = append(out, func() { set(pick(g, []any{}, v[1:], append(v, v[0]))) })
		for i := range v {
			out = append(out, g.edits(key, v[i], func(item any) { v[i] = item })...)
		}
	case map[string]any:
		isResources := key == "requests" || key == "limits"
		for _, name := range slices.Sorted(maps.Keys(v)) {
			rename := func(to []string) func() {
				return func() {
					item := v[name]
					delete(v, name)
					v[pick(g, to...)] = item
				}
			}
			switch {
			case isResources:
				out = append(out, rename(oddResourceNames), func() { v[name] = pick(g, oddQuantities...) })
			case key == "matchLabels" || key == "nodeSelector":
				out = append(out, rename(oddWords), func() { v[name] = pick(g, oddWords...) })
			default:
				out = append(out, g.edits(name, v[name], func(item any) { v[name] = item })...)
			}
			if g.oneIn(3) {
				out = append(out, func() { delete(v, name) })
			}
		}
	}
	return out
}
