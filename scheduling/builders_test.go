package scheduling_test

import (
	"fmt"
	"maps"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	"github.com/nodekit/nodekit/scheduling"
)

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

func withMinMax(p scheduling.Pool, least, most int) scheduling.Pool {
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

// offering builds an instance type from the same words as [pool].
func offering(name string, price float64, words ...string) scheduling.InstanceType {
	p := pool(name, words...)
	return scheduling.InstanceType{Name: name, Labels: p.Labels, Allocatable: p.Allocatable, Price: price}
}

func withTypes(p scheduling.Pool, types ...scheduling.InstanceType) scheduling.Pool {
	p.Allocatable, p.InstanceTypes = nil, types
	return p
}

func inZone(p scheduling.Pool, zone string) scheduling.Pool {
	p.Labels = maps.Clone(p.Labels)
	p.Labels["zone"] = zone
	return p
}

func withLimit(p scheduling.Pool, name corev1.ResourceName, quantity string) scheduling.Pool {
	p.Limits = corev1.ResourceList{name: resource.MustParse(quantity)}
	return p
}

func diskClass() []*storagev1.StorageClass {
	return []*storagev1.StorageClass{{ObjectMeta: metav1.ObjectMeta{Name: "disk"}, Provisioner: "csi.example.com"}}
}

func withAttachLimit(p scheduling.Pool, limit int) scheduling.Pool {
	p.AttachLimits = map[string]int{"csi.example.com": limit}
	return p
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

func inNamespace(namespace string, p *corev1.Pod) *corev1.Pod {
	p.Namespace = namespace
	return p
}

func podWithClaim(name, claim string) *corev1.Pod {
	return pod(name, "1", `volumes: [{name: data, persistentVolumeClaim: {claimName: `+claim+`}}]`)
}

func owned(p *corev1.Pod, kind string) *corev1.Pod {
	p.OwnerReferences = []metav1.OwnerReference{{Kind: kind, Name: p.Name, Controller: new(true)}}
	return p
}

func budget(app, maxUnavailable string) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Name: app}, Spec: policyv1.PodDisruptionBudgetSpec{
		Selector:       &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}},
		MaxUnavailable: new(intstr.Parse(maxUnavailable)),
	}}
}

// The rest of this file writes entries of a pod's spec, for [pod].

const (
	tAOrB               = `{nodeSelectorTerms: [{matchExpressions: [{key: t, operator: In, values: [a]}]}, {matchExpressions: [{key: t, operator: In, values: [b]}]}]}`
	tBOrA               = `{nodeSelectorTerms: [{matchExpressions: [{key: t, operator: In, values: [b]}]}, {matchExpressions: [{key: t, operator: In, values: [a]}]}]}`
	ephemeralVolume     = `volumes: [{name: data, ephemeral: {volumeClaimTemplate: {spec: {storageClassName: disk}}}}]`
	webAntiAffinity     = `affinity: {podAntiAffinity: {REQUIRED: [{topologyKey: HOST, labelSelector: {matchLabels: {app: web}}}]}}`
	webSoftAntiAffinity = `affinity: {podAntiAffinity: {PREFERRED: [{weight: 100, podAffinityTerm: {topologyKey: HOST, labelSelector: {matchLabels: {app: web}}}}]}}`
)

// prefers is a preferred node affinity with one requirement.
func prefers(requirement string) string {
	return `affinity: {nodeAffinity: {PREFERRED: [{weight: 50, preference: {matchExpressions: [` + requirement + `]}}]}}`
}

// spreadWeb is a spread of the pods with app=web, with maxSkew 1.
func spreadWeb(key, when, more string) string {
	return `topologySpreadConstraints: [{maxSkew: 1, labelSelector: {matchLabels: {app: web}}, topologyKey: ` + key + `, whenUnsatisfiable: ` + when + `, ` + more + `}]`
}

// requires is a required node affinity with one requirement.
func requires(requirement string) string {
	return `affinity: {nodeAffinity: {REQUIRED: {nodeSelectorTerms: [{matchExpressions: [` + requirement + `]}]}}}`
}

// requiredTerm is a required term that selects the pods of an app. The kind is podAffinity or podAntiAffinity.
func requiredTerm(kind, key, app, more string) string {
	return `affinity: {` + kind + `: {REQUIRED: [{topologyKey: ` + key + `, labelSelector: {matchLabels: {app: ` + app + `}}, ` + more + `}]}}`
}

func withResources(resources string) string {
	return `containers: [{name: c, resources: ` + resources + `}]`
}

func withPorts(port string) string { return `containers: [{name: c, ports: [` + port + `]}]` }

// preferredTerm is an entry of spec.affinity with one preferred term that selects the pods of an app.
func preferredTerm(kind, key, app string, weight int) string {
	return fmt.Sprintf(`%s: {PREFERRED: [{weight: %d, podAffinityTerm: {topologyKey: %s, labelSelector: {matchLabels: {app: %s}}}}]}`, kind, weight, key, app)
}
