// Package load makes the pools and pods of the benchmarks, for the engine's own
// and for the comparison in bench/.
package load

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodekit/nodekit/scheduling"
)

// Kind names a load. Each has 100 workloads, whose pods are interleaved in the batch.
type Kind string

const (
	// Plain has node selectors and tolerations.
	Plain Kind = "plain"
	// Relax is Plain with three preferences on each pod, two of them never met,
	// and with 30% of the pods selecting a pool whose soft taint they do not tolerate.
	Relax Kind = "relax"
	// Topo is Plain with a hard spread over zones on 90% of the workloads, and
	// required anti-affinity between the replicas of half of them.
	Topo Kind = "topo"
	// Distinct is Plain with no two pods requesting the same.
	Distinct Kind = "distinct"
)

const familyLabel = "example.com/family"

// Pools returns 20 pools in 3 zones, the highest priority first.
func Pools() (pools []scheduling.Pool) {
	for _, f := range []struct {
		name            string
		cpu, gib, zones int64
		effect          corev1.TaintEffect
	}{
		{"general", 16, 64, 3, ""},
		{"compute", 32, 64, 3, ""},
		{"memory", 16, 128, 3, ""},
		{"batch", 32, 128, 3, corev1.TaintEffectNoSchedule},
		{"infra", 8, 32, 2, corev1.TaintEffectNoSchedule},
		{"spot", 16, 64, 3, corev1.TaintEffectPreferNoSchedule},
		{"legacy", 16, 64, 3, corev1.TaintEffectPreferNoSchedule},
	} {
		for z := range int(f.zones) {
			pool := scheduling.Pool{
				Name:     fmt.Sprintf("%s-%d", f.name, z),
				Priority: -len(pools),
				Labels:   map[string]string{familyLabel: f.name, corev1.LabelTopologyZone: zone(z)},
				Allocatable: corev1.ResourceList{
					corev1.ResourceCPU:    *resource.NewQuantity(f.cpu, resource.DecimalSI),
					corev1.ResourceMemory: *resource.NewQuantity(f.gib<<30, resource.BinarySI),
					corev1.ResourcePods:   *resource.NewQuantity(110, resource.DecimalSI),
				},
			}
			if f.effect != "" {
				pool.Taints = []corev1.Taint{{Key: familyLabel, Value: f.name, Effect: f.effect}}
			}
			pools = append(pools, pool)
		}
	}
	return pools
}

func zone(i int) string { return fmt.Sprintf("zone-%d", i) }

// Pods returns n pods. Each is decoded from its own bytes, as an informer's
// are, so that no two share any memory.
func Pods(kind Kind, n int) ([]*corev1.Pod, error) {
	pods := make([]*corev1.Pod, n)
	for i := range pods {
		data, err := newPod(kind, i).Marshal()
		if err != nil {
			return nil, err
		}
		pods[i] = &corev1.Pod{}
		if err := pods[i].Unmarshal(data); err != nil {
			return nil, err
		}
	}
	return pods, nil
}

func newPod(kind Kind, i int) *corev1.Pod {
	w := i % 100
	cpu := []int64{100, 250, 500, 750, 1000, 1500, 2000}[w%7]
	memory := []int64{256, 1024, 4096}[w%3] << 20
	if kind == Distinct {
		cpu, memory = cpu+int64(i/100%50), memory+int64(i)<<10
	}
	app := map[string]string{"app": fmt.Sprintf("workload-%d", w)}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("pod-%d", i), Namespace: "default", UID: types.UID(fmt.Sprintf("uid-%d", i)), Labels: app},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "example.invalid/app", Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{
				corev1.ResourceCPU:    *resource.NewMilliQuantity(cpu, resource.DecimalSI),
				corev1.ResourceMemory: *resource.NewQuantity(memory, resource.BinarySI),
			},
		}}}},
	}
	spec := &pod.Spec

	families := []string{"", "", "", "general", "general", "compute", "memory", "batch", "batch", "infra"}
	if kind == Relax {
		families[0], families[1], families[3] = "spot", "spot", "legacy"
	}
	family := families[w%10]
	if family != "" {
		spec.NodeSelector = map[string]string{familyLabel: family}
	}
	if family == "batch" || family == "infra" {
		spec.Tolerations = []corev1.Toleration{{Key: familyLabel, Operator: corev1.TolerationOpEqual, Value: family, Effect: corev1.TaintEffectNoSchedule}}
	}

	switch kind {
	case Relax:
		spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{
				prefer(100, corev1.LabelTopologyZone, "unknown"),
				prefer(50, familyLabel, "unknown"),
				prefer(10, corev1.LabelTopologyZone, zone(w/10%2)),
			},
		}}
	case Topo:
		selector := &metav1.LabelSelector{MatchLabels: app}
		if family != "infra" {
			spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
				{MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: selector},
			}
		}
		if w/10%2 == 0 {
			spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: selector}},
			}}
		}
	}
	return pod
}

func prefer(weight int32, key, value string) corev1.PreferredSchedulingTerm {
	return corev1.PreferredSchedulingTerm{Weight: weight, Preference: corev1.NodeSelectorTerm{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}},
	}}
}

// Cores returns the CPUs of the given number of nodes of each pool.
func Cores(pools []scheduling.Pool, nodes map[string]int) (cores int) {
	for _, pool := range pools {
		cores += nodes[pool.Name] * int(pool.Allocatable.Cpu().Value())
	}
	return cores
}
