package scheduling_test

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"github.com/nodekit/nodekit/scheduling"
)

// tester is what *testing.T, *testing.B and *rapid.T have in common.
type tester interface {
	Helper()
	Context() context.Context
	Errorf(format string, args ...any)
	Fatal(args ...any)
}

// pool builds a pool of 4 CPUs from words: "key=value" is a label,
// "key[=value]:Effect" a taint, and "name~quantity" a resource.
func pool(name string, words ...string) scheduling.Pool {
	p := scheduling.Pool{Name: name, Labels: map[string]string{}, Allocatable: corev1.ResourceList{
		"cpu": resource.MustParse("4"), "memory": resource.MustParse("16Gi"), "pods": resource.MustParse("110"),
	}}
	for _, word := range words {
		rest, effect, isTaint := strings.Cut(word, ":")
		key, value, _ := strings.Cut(rest, "=")
		if name, quantity, ok := strings.Cut(word, "~"); ok {
			p.Allocatable[corev1.ResourceName(name)] = resource.MustParse(quantity)
		} else if isTaint {
			p.Taints = append(p.Taints, corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)})
		} else {
			p.Labels[key] = value
		}
	}
	return p
}

func sized(p scheduling.Pool, least, most int) scheduling.Pool {
	p.MinNodes, p.MaxNodes = least, &most
	return p
}

// byPriority gives the first pool the highest priority.
func byPriority(pools ...scheduling.Pool) []scheduling.Pool {
	for i := range pools {
		pools[i].Priority = -i
	}
	return pools
}

// nodeLike returns a node in no pool, with the pool's name, labels, taints and size.
func nodeLike(p scheduling.Pool, pods ...*corev1.Pod) scheduling.Node {
	labels := map[string]string{corev1.LabelHostname: p.Name}
	maps.Copy(labels, p.Labels)
	return scheduling.Node{Pods: pods, AttachLimits: p.AttachLimits, Object: &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: p.Name, Labels: labels},
		Spec:       corev1.NodeSpec{Taints: p.Taints},
		Status:     corev1.NodeStatus{Allocatable: p.Allocatable},
	}}
}

var shorthand = strings.NewReplacer(
	"REQUIRED", "requiredDuringSchedulingIgnoredDuringExecution",
	"PREFERRED", "preferredDuringSchedulingIgnoredDuringExecution",
	"HOST", corev1.LabelHostname,
)

// pod builds a pod with the label app=name from entries of its spec in YAML.
// Unless they give containers, it has one that requests the CPU.
func pod(name, cpu string, entries ...string) *corev1.Pod {
	p := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: "default", Labels: map[string]string{"app": name}}}
	if err := yaml.UnmarshalStrict([]byte("{"+strings.Join(strings.Fields(shorthand.Replace(strings.Join(entries, ", "))), " ")+"}"), &p.Spec); err != nil {
		panic(err)
	}
	if p.Spec.Containers == nil {
		p.Spec.Containers = []corev1.Container{{Name: "c", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse(cpu)}}}}
	}
	return p
}

func replicas(n int, template *corev1.Pod) []*corev1.Pod {
	pods := make([]*corev1.Pod, n)
	for i := range pods {
		pods[i] = template.DeepCopy()
		pods[i].Name = fmt.Sprintf("%s-%d", template.Name, i)
	}
	return pods
}

func daemonSet(p *corev1.Pod) *appsv1.DaemonSet {
	return &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Name: p.Name, Namespace: p.Namespace},
		Spec:       appsv1.DaemonSetSpec{Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: p.Labels}, Spec: p.Spec}},
	}
}

func compile(t tester, cluster scheduling.Cluster) *scheduling.Scheduler {
	t.Helper()
	s, errs := scheduling.New(cluster)
	noErrors(t, errs)
	return s
}

func over(t tester, pools ...scheduling.Pool) *scheduling.Scheduler {
	t.Helper()
	return compile(t, scheduling.Cluster{Pools: pools})
}

func explain(t tester, s *scheduling.Scheduler, p *corev1.Pod) scheduling.Explanation {
	t.Helper()
	explanation, errs := s.Explain(p)
	noErrors(t, errs)
	return explanation
}

func solve(t tester, s *scheduling.Scheduler, pods ...*corev1.Pod) *scheduling.Solution {
	t.Helper()
	solution, err := s.Solve(t.Context(), pods)
	if err != nil {
		t.Fatal(err)
	}
	return solution
}

type counts = map[string]int

// placed counts the pods in each pool, or on each node that is in none. The unplaced are under "".
func placed(solution *scheduling.Solution) counts {
	result := counts{}
	for _, p := range solution.Pods {
		switch {
		case p.Node == nil:
			result[""]++
		case p.Node.Pool == "":
			result[p.Node.Name]++
		default:
			result[p.Node.Pool]++
		}
	}
	return result
}

func texts[T fmt.Stringer](list []T) (result []string) {
	for _, item := range list {
		result = append(result, item.String())
	}
	return result
}

func noErrors(t tester, errs field.ErrorList) {
	t.Helper()
	if len(errs) > 0 {
		t.Fatal(errs.ToAggregate())
	}
}

func equal[T any](t tester, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
