package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/operator/options"
	requirements "sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/nodekit/nodekit/internal/instancetype"
	"github.com/nodekit/nodekit/internal/simulate"
	workloads "github.com/nodekit/nodekit/internal/workload"
)

var nodePools = flag.Int("nodepools", 100, "how many NodePools both schedulers try 20 pods on")

// TestFit asks Karpenter's scheduler and ours whether a NodePool takes a pod.
func TestFit(t *testing.T) {
	ctx, solve := options.ToContext(t.Context(), &options.Options{}), newKarpenter()
	karpenterSchedules := func(pool *karpv1.NodePool, types []*cloudprovider.InstanceType, pod *corev1.Pod) bool {
		results, err := solve(ctx, []*karpv1.NodePool{pool}, typesByPool{pool.Name: types}, []*corev1.Pod{pod})
		if err != nil {
			t.Fatal(err)
		}
		return len(results.NewNodeClaims) == 1
	}

	outcomes, differences := map[bool]int{}, map[string]int{}
	for seed, tried := 0, 0; tried < *nodePools; seed++ {
		g := newGenerator(seed)
		spec := g.nodePool()
		if g.IntN(3) == 0 {
			spec["limits"] = object{"cpu": pick(g, "1", "4", "100")}
		}
		pool := forKarpenter(t, spec)
		if pool.RuntimeValidate(ctx) != nil || len(launch(g, pool)) == 0 {
			continue
		}
		tried++
		catalog, types := g.instanceTypes()
		for range 20 {
			written, pod := g.pod(), &corev1.Pod{}
			if err := json.Unmarshal(toJSON(t, written), pod); err != nil {
				t.Fatal(err)
			}
			theirs, ours := karpenterSchedules(pool, types, pod), nodekitSchedules(ctx, t, spec, catalog, written)
			outcomes[theirs]++
			// The docs list these two differences. Each is taken out of the question, and Karpenter is asked again.
			switch terms := requiredTerms(pod); {
			case ours && !theirs && len(terms) > 1:
				soft := corev1.Toleration{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectPreferNoSchedule}
				pod.Spec.Tolerations = append(pod.Spec.Tolerations, soft)
				theirs = karpenterSchedules(pool, types, pod)
				differences["it drops terms before it tolerates a soft taint"]++
			case theirs && !ours && slices.ContainsFunc(terms, needsGeneration):
				theirs = karpenterSchedules(pool, slices.DeleteFunc(slices.Clone(types), lacksGeneration), pod)
				differences["it launches a type that lacks the label"]++
			}
			if theirs != ours {
				t.Fatalf("seed %d: Karpenter takes the pod: %v; nodekit: %v\npool: %s\npod: %s\ntypes: %s",
					seed, theirs, ours, toJSON(t, spec), toJSON(t, written), toJSON(t, catalog))
			}
		}
	}
	t.Log(outcomes, differences)
	if min(outcomes[true], outcomes[false]) < 3**nodePools {
		t.Errorf("too few pods have one of the outcomes: %v", outcomes)
	}
}

func requiredTerms(pod *corev1.Pod) []corev1.NodeSelectorTerm {
	if pod.Spec.Affinity == nil {
		return nil
	}
	return pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
}

func needsGeneration(term corev1.NodeSelectorTerm) bool {
	return slices.ContainsFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool {
		return r.Key == generationLabel && r.Operator != corev1.NodeSelectorOpNotIn && r.Operator != corev1.NodeSelectorOpDoesNotExist
	})
}

func lacksGeneration(t *cloudprovider.InstanceType) bool {
	return t.Requirements.Get(generationLabel).Operator() == corev1.NodeSelectorOpDoesNotExist
}

func nodekitSchedules(ctx context.Context, t *testing.T, spec object, catalog instancetype.Catalog, pod object) bool {
	t.Helper()
	set, err := workloads.Read(ctx, parse(t, pod), workloads.Options{})
	if err != nil || len(set.Findings) > 0 {
		t.Fatal(err, set)
	}
	result, err := simulate.Schedule(ctx, simulate.Input{Fleet: forNodekit(t, spec, catalog), Nodes: &simulate.Nodes{}, Workloads: set, Brief: true})
	if err != nil {
		t.Fatal(err)
	}
	return result.Unplaced() == 0
}

// instanceTypes returns the same offerings in each side's form.
func (g generator) instanceTypes() (catalog instancetype.Catalog, types []*cloudprovider.InstanceType) {
	for i := range 2 + g.IntN(5) {
		name := fmt.Sprint("type-", i)
		capacity := corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse(pick(g, "2", "4", "8")), corev1.ResourceMemory: resource.MustParse("8Gi"), corev1.ResourcePods: resource.MustParse("10"),
		}
		labels := map[string]string{corev1.LabelArchStable: pick(g, "amd64", "arm64"), corev1.LabelInstanceTypeStable: name}
		if i == 0 || g.IntN(4) > 0 {
			labels[generationLabel] = pick(g, "1", "2", "3", "5")
		}
		own := requirements.NewLabelRequirements(labels)
		if !own.Has(generationLabel) { // a well-known label that a type leaves undefined would match every pod
			own.Add(requirements.NewRequirement(generationLabel, corev1.NodeSelectorOpDoesNotExist))
		}
		// As a provider does, the type says that it has the labels of its offerings.
		own.Add(requirements.NewRequirement(corev1.LabelTopologyZone, corev1.NodeSelectorOpExists),
			requirements.NewRequirement(karpv1.CapacityTypeLabelKey, corev1.NodeSelectorOpExists))
		var offerings cloudprovider.Offerings
		for _, zone := range g.some(namedValues[corev1.LabelTopologyZone]) {
			for _, capacityType := range g.some(namedValues[karpv1.CapacityTypeLabelKey]) {
				offered := map[string]string{corev1.LabelTopologyZone: zone.(string), karpv1.CapacityTypeLabelKey: capacityType.(string)}
				offerings = append(offerings, &cloudprovider.Offering{Requirements: requirements.NewLabelRequirements(offered), Price: 1, Available: true})
				maps.Copy(offered, labels)
				catalog = append(catalog, instancetype.Type{Name: name, Capacity: capacity, Labels: offered, Price: 1})
			}
		}
		types = append(types, &cloudprovider.InstanceType{
			Name: name, Requirements: own, Capacity: capacity, Overhead: &cloudprovider.InstanceTypeOverhead{}, Offerings: offerings,
		})
	}
	return catalog, types
}

// pod names each label at most once in a term and its selector. Karpenter takes
// rules that contradict each other for DoesNotExist, and kube-scheduler does not.
func (g generator) pod() object {
	spec := object{"containers": []any{object{"name": "c", "image": "c", "resources": object{"requests": object{"cpu": pick(g, "1", "1", "3", "8")}}}}}
	keys := slices.DeleteFunc(slices.Clone(labelKeys), pick(g,
		func(key string) bool { return key == corev1.LabelTopologyZone }, func(key string) bool { return key == corev1.LabelFailureDomainBetaZone }))
	g.Shuffle(len(keys), func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })
	if g.IntN(3) == 0 {
		spec["nodeSelector"] = object{keys[0]: pick(g, namedValues[keys[0]]...)}
	}
	var terms []any
	for range g.IntN(3) {
		var expressions []any
		for _, i := range g.Perm(len(keys) - 1)[:1+g.IntN(2)] {
			expressions = append(expressions, g.requirement(keys[i+1], "Gt", "Lt"))
		}
		terms = append(terms, object{"matchExpressions": expressions})
	}
	if terms != nil {
		spec["affinity"] = object{"nodeAffinity": object{"requiredDuringSchedulingIgnoredDuringExecution": object{"nodeSelectorTerms": terms}}}
	}
	if g.IntN(2) == 0 {
		spec["tolerations"] = []any{pick(g, object{"operator": "Exists"}, object{"key": "t1", "operator": "Exists"}, object{"key": "t2", "value": "v"})}
	}
	return object{"apiVersion": "v1", "kind": "Pod", "metadata": object{"name": "pod", "namespace": "default", "uid": "pod"}, "spec": spec}
}
