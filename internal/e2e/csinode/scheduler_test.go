package csinode_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodekit/nodekit/csinode/syncer"
)

func schedulerRespectsTheLimit(t *testing.T, b *binding) {
	b.addSchedulable("limited")
	b.addSchedulable("unmirrored")
	b.deleteSource("unmirrored")
	b.newSyncer(syncer.Options{}).onceInStep()
	b.addPods("limited")
	b.addPods("unmirrored")
	b.virtual.StartScheduler(t)
	check(t, unless(b.awaitScheduled("unmirrored") == podsPerNode, "without a mirror there is a limit"))
	check(t, unless(b.awaitScheduled("limited") == 1, "the limit of 1 was not respected"))

	b.editSource("limited", func(s *storagev1.CSINode) { s.Spec.Drivers[0] = driver("disk", "i-1", podsPerNode, "region", "zone") })
	b.newSyncer(syncer.Options{}).onceInStep()
	eventually(t, "a raised limit lets the other pods in", func() error { return unless(b.awaitScheduled("limited") == podsPerNode, "not yet") })
}

// BenchmarkOverfill counts the full nodes that a scheduler fills beyond their
// limit while the syncer replaces their driver.
func BenchmarkOverfill(tb *testing.B) {
	const nodes = 8
	physical, virtual := startServer(tb, false), startServer(tb, false)
	virtual.StartScheduler(tb)
	overfilled, replaced := 0, 0
	for tb.Loop() {
		b := newBinding(tb, physical, virtual)
		var names []string
		for i := range nodes {
			names = append(names, fmt.Sprint("n", i))
			b.addSchedulable(names[i])
		}
		b.newSyncer(syncer.Options{}).onceInStep()
		for _, n := range names {
			b.addPods(n)
			check(tb, unless(b.awaitScheduled(n) == 1, "overfilled from the start"))
		}
		b.changeNodeID(names...)
		b.newSyncer(syncer.Options{Workers: nodes}).onceInStep()
		b.addSchedulable("last") // its pods are bound after any that got in before
		b.addPods("last")
		b.awaitScheduled("last")
		for _, n := range names {
			if replaced++; b.awaitScheduled(n) > 1 {
				overfilled++
			}
		}
		check(tb, virtual.admin.CoreV1().Pods(namespace).DeleteCollection(tb.Context(), *metav1.NewDeleteOptions(0), metav1.ListOptions{}))
	}
	tb.ReportMetric(float64(overfilled), "overfilled")
	tb.ReportMetric(float64(replaced), "replaced")
}

const podsPerNode = 4

// addSchedulable adds a node with an attach limit of 1.
func (b *binding) addSchedulable(n string) {
	b.t.Helper()
	source := b.newSource(n)
	source.Spec.Drivers[0].Allocatable.Count = new(int32(1))
	b.create(b.sources, source)
	allocatable := corev1.ResourceList{corev1.ResourcePods: resource.MustParse("110")}
	must(b.nodes.Create(b.t.Context(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: b.nodeName(n), Labels: b.labels(n)},
		Status:     corev1.NodeStatus{Capacity: allocatable, Allocatable: allocatable},
	}, metav1.CreateOptions{}))(b.t)
}

// addPods creates pods for one node, each with a bound volume of the disk driver.
func (b *binding) addPods(n string) {
	b.t.Helper()
	ctx, core := b.t.Context(), b.virtual.admin.CoreV1()
	size := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
	modes := []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	for i := range podsPerNode {
		name := fmt.Sprint(b.sourceName(n), "-", i)
		must(core.PersistentVolumes().Create(ctx, &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeSpec{
			Capacity: size, AccessModes: modes, ClaimRef: &corev1.ObjectReference{Namespace: namespace, Name: name},
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "disk", VolumeHandle: name}},
		}}, metav1.CreateOptions{}))(b.t)
		must(core.PersistentVolumeClaims(namespace).Create(ctx, &corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{"pv.kubernetes.io/bind-completed": "yes"}},
			Spec:       corev1.PersistentVolumeClaimSpec{AccessModes: modes, VolumeName: name, Resources: corev1.VolumeResourceRequirements{Requests: size}},
		}, metav1.CreateOptions{}))(b.t)
		must(core.Pods(namespace).Create(ctx, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"for": b.sourceName(n)}},
			Spec: corev1.PodSpec{
				Containers:   []corev1.Container{{Name: "app", Image: "app"}},
				NodeSelector: map[string]string{nodeNameKey: b.sourceName(n)},
				Tolerations:  []corev1.Toleration{{Operator: corev1.TolerationOpExists}}, // no kubelet makes the Node ready
				Volumes:      []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}}},
			},
		}, metav1.CreateOptions{}))(b.t)
	}
}

// awaitScheduled waits until each of a node's pods is bound or is held by the
// attach limit, and returns how many are bound.
func (b *binding) awaitScheduled(n string) (bound int) {
	b.t.Helper()
	eventually(b.t, "the scheduler has decided", func() error {
		bound = 0
		pods := must(b.virtual.admin.CoreV1().Pods(namespace).List(b.t.Context(), metav1.ListOptions{LabelSelector: "for=" + b.sourceName(n)}))(b.t)
		for _, pod := range pods.Items {
			if pod.Spec.NodeName != "" {
				bound++
			} else if conditions := fmt.Sprint(pod.Status.Conditions); !strings.Contains(conditions, "exceed max volume count") {
				return fmt.Errorf("pod %s: %s", pod.Name, conditions)
			}
		}
		return unless(bound > 0, "no pod is bound")
	})
	return bound
}
