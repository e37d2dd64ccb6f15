package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/scheduling"
)

const (
	gpu        = corev1.ResourceName("nvidia.com/gpu")
	modelLabel = "example.com/gpu-model"
)

// A loadFile is a priced catalog, and a batch of pods for an empty cluster.
type loadFile struct {
	Types []nodeType `json:"types"`
	Pods  []workload `json:"pods"`
	// LowerBound is a proven bound on the total price. Without it, a weaker one is computed.
	LowerBound float64 `json:"lowerBound"`
	// BestKnown and Karpenter are earlier results, which a file may have. They are ignored.
	BestKnown float64 `json:"bestKnown"`
	Karpenter float64 `json:"karpenter"`
}

// A size is in millicores, MiB and whole GPUs.
type size struct {
	CPU    int64 `json:"cpu"`
	Memory int64 `json:"memory"`
	GPUs   int64 `json:"gpus"`
}

type nodeType struct {
	Name string `json:"name"`
	size
	Pods  int64   `json:"pods"`
	Price float64 `json:"price"`
	// Model is a node label.
	Model string `json:"model"`
	// Max limits the nodes of this type.
	Max *int `json:"max"`
}

// A workload is a number of equal pods.
type workload struct {
	Count int `json:"count"`
	size
	// Models is a required node affinity.
	Models []string `json:"models"`
	// OnePerNode is a required anti-affinity among these pods.
	OnePerNode bool `json:"onePerNode"`
}

func readLoads(folder string) ([]problem, error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	var problems []problem
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), ".json"); ok {
			path := filepath.Join(folder, entry.Name())
			file, err := readLoad(path)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", path, err)
			}
			problems = append(problems, file.problem(name))
		}
	}
	return problems, nil
}

func readLoad(path string) (*loadFile, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields() // a rule that is not understood would make the bound meaningless
	var f loadFile
	if err := decoder.Decode(&f); err != nil {
		return nil, err
	}
	if len(f.Types) == 0 || len(f.Pods) == 0 {
		return nil, errors.New("a load needs types and pods")
	}
	names := sets.New("")
	for i, t := range f.Types {
		if names.Has(t.Name) || t.Price <= 0 {
			return nil, fmt.Errorf("types[%d] needs a name of its own and a price above 0", i)
		}
		names.Insert(t.Name)
	}
	for i, w := range f.Pods {
		if w.Count <= 0 {
			return nil, fmt.Errorf("pods[%d] needs a count above 0", i)
		}
	}
	return &f, nil
}

func (f *loadFile) problem(name string) problem {
	p := problem{name: name, pools: f.pools(), pods: f.pods, bound: f.LowerBound}
	for _, w := range f.Pods {
		p.size += w.Count
	}
	if p.bound == 0 {
		p.bound = f.resourceBound()
	}
	return p
}

// pools returns one pool for each type that has a maximum, and one for all the others.
func (f *loadFile) pools() (pools []scheduling.Pool) {
	labels := map[string]string{corev1.LabelTopologyZone: "zone-0"}
	var unlimited []scheduling.InstanceType
	for _, t := range f.Types {
		added := scheduling.InstanceType{Name: t.Name, Allocatable: t.resources(), Price: t.Price}
		added.Allocatable[corev1.ResourcePods] = *resource.NewQuantity(t.Pods, resource.DecimalSI)
		if t.Model != "" {
			added.Labels = map[string]string{modelLabel: t.Model}
		}
		if t.Max == nil {
			unlimited = append(unlimited, added)
			continue
		}
		only := []scheduling.InstanceType{added}
		pools = append(pools, scheduling.Pool{Name: "only-" + t.Name, Labels: labels, InstanceTypes: only, MaxNodes: t.Max})
	}
	if unlimited != nil {
		pools = append(pools, scheduling.Pool{Name: "any", Labels: labels, InstanceTypes: unlimited})
	}
	return pools
}

func (s size) resources() corev1.ResourceList {
	list := corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(s.CPU, resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(s.Memory<<20, resource.BinarySI),
	}
	if s.GPUs > 0 {
		list[gpu] = *resource.NewQuantity(s.GPUs, resource.DecimalSI)
	}
	return list
}

// pods mixes the workloads, and decodes each pod from its own bytes, as an informer does.
func (f *loadFile) pods() ([]*corev1.Pod, error) {
	var encoded [][]byte
	for i, w := range f.Pods {
		pod := w.template(fmt.Sprintf("workload-%d", i))
		for replica := range w.Count {
			pod.Name = fmt.Sprintf("workload-%d-%d", i, replica)
			pod.UID = types.UID(pod.Name)
			data, err := pod.Marshal()
			if err != nil {
				return nil, err
			}
			encoded = append(encoded, data)
		}
	}
	pods := make([]*corev1.Pod, len(encoded))
	for i, from := range rand.New(rand.NewPCG(1, 1)).Perm(len(encoded)) {
		pods[i] = &corev1.Pod{}
		if err := pods[i].Unmarshal(encoded[from]); err != nil {
			return nil, err
		}
	}
	return pods, nil
}

func (w workload) template(name string) *corev1.Pod {
	app := map[string]string{"app": name}
	resources := corev1.ResourceRequirements{Requests: w.resources()}
	if w.GPUs > 0 {
		resources.Limits = corev1.ResourceList{gpu: resources.Requests[gpu]}
	}
	var affinity corev1.Affinity
	if len(w.Models) > 0 {
		model := corev1.NodeSelectorRequirement{Key: modelLabel, Operator: corev1.NodeSelectorOpIn, Values: w.Models}
		affinity.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{model}}},
		}}
	}
	if w.OnePerNode {
		term := corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: app}}
		affinity.PodAntiAffinity = &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{term},
		}
	}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Labels: app},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "example.invalid/app", Resources: resources}}},
	}
	if affinity != (corev1.Affinity{}) {
		pod.Spec.Affinity = &affinity
	}
	return pod
}

// resourceBound returns a lower bound on the price that treats pods as divisible.
// For any weights of the resources, the pods cost at least their weighted total divided by
// the best weighted size per price of any type. The bound is the highest over a grid of weights.
func (f *loadFile) resourceBound() (bound float64) {
	var total size
	for _, w := range f.Pods {
		n := int64(w.Count)
		total = size{total.CPU + n*w.CPU, total.Memory + n*w.Memory, total.GPUs + n*w.GPUs}
	}
	share := func(part, whole int64) float64 { return float64(part) / float64(max(whole, 1)) }
	const steps = 400
	for cpu := range steps + 1 {
		for memory := range steps + 1 - cpu {
			value := func(s size) float64 {
				return float64(cpu)*share(s.CPU, total.CPU) + float64(memory)*share(s.Memory, total.Memory) +
					float64(steps-cpu-memory)*share(s.GPUs, total.GPUs)
			}
			best := 0.0
			for _, t := range f.Types {
				best = max(best, value(t.size)/t.Price)
			}
			if best > 0 {
				bound = max(bound, value(total)/best)
			}
		}
	}
	return bound
}
