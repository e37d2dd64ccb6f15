package scheduling

import (
	"errors"
	"fmt"
	"reflect"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/nodekit/nodekit/scheduling/internal/podspec"
)

// FromObjects sorts typed objects, or typed lists of them, into a [Cluster], and
// returns the pods that wait for a node. It reads the kinds that a Cluster has
// fields for; CSINodes, for the attach limits; and Deployments, ReplicaSets,
// StatefulSets and ReplicationControllers, for their replicas. It passes over
// other kinds, and a pod whose node is not among the objects.
//
// An unstructured object is an error, since it could be of a kind that matters.
// The Cluster has no pools: add them, and set [Node.Pool], if it is to grow.
func FromObjects(objects ...runtime.Object) (cluster Cluster, pending []*corev1.Pod, err error) {
	s := objectSorter{bound: map[string][]*corev1.Pod{}, limits: map[string]map[string]int{}}
	for i, object := range objects {
		if err := s.add(object); err != nil {
			return Cluster{}, nil, fmt.Errorf("objects[%d]: %w", i, err)
		}
	}
	for i := range s.Nodes {
		node := &s.Nodes[i]
		node.Pods, node.AttachLimits = s.bound[node.Object.Name], s.limits[node.Object.Name]
	}
	return s.Cluster, s.pending, nil
}

type objectSorter struct {
	Cluster
	pending []*corev1.Pod
	// bound and limits are by node.
	bound  map[string][]*corev1.Pod
	limits map[string]map[string]int
}

func (s *objectSorter) add(object runtime.Object) error {
	if value := reflect.ValueOf(object); object == nil || value.Kind() == reflect.Pointer && value.IsNil() {
		return errors.New("the object is nil")
	}
	switch o := object.(type) {
	case runtime.Unstructured, *runtime.Unknown, *metav1.PartialObjectMetadata:
		return fmt.Errorf("got a %T, and need a typed object such as a *v1.Pod", o)
	case *corev1.Node:
		s.Nodes = append(s.Nodes, Node{Object: o})
	case *corev1.Pod:
		s.addPod(o)
	case *storagev1.CSINode:
		s.addLimits(o)
	case *appsv1.Deployment:
		s.addController("Deployment", o, o.Spec.Replicas)
	case *appsv1.ReplicaSet:
		s.addController("ReplicaSet", o, o.Spec.Replicas)
	case *appsv1.StatefulSet:
		s.addController("StatefulSet", o, o.Spec.Replicas)
	case *corev1.ReplicationController:
		s.addController("ReplicationController", o, o.Spec.Replicas)
	default:
		if !s.addToList(object) && meta.IsListType(object) {
			return meta.EachListItem(object, s.add)
		}
	}
	return nil
}

// addToList reports whether the object is of a kind that a Cluster takes as it is.
func (s *objectSorter) addToList(object runtime.Object) bool {
	return appendTo(&s.DaemonSets, object) || appendTo(&s.Namespaces, object) ||
		appendTo(&s.PriorityClasses, object) || appendTo(&s.RuntimeClasses, object) ||
		appendTo(&s.PersistentVolumeClaims, object) || appendTo(&s.PersistentVolumes, object) ||
		appendTo(&s.StorageClasses, object) || appendTo(&s.DeviceClasses, object) ||
		appendTo(&s.PodDisruptionBudgets, object)
}

// appendTo appends the object if it is of the list's type.
func appendTo[T runtime.Object](list *[]T, object runtime.Object) bool {
	typed, ok := object.(T)
	if ok {
		*list = append(*list, typed)
	}
	return ok
}

func (s *objectSorter) addPod(pod *corev1.Pod) {
	if node := pod.Spec.NodeName; node != "" {
		s.bound[node] = append(s.bound[node], pod)
	} else if !podspec.IsTerminal(pod) && pod.DeletionTimestamp == nil {
		s.pending = append(s.pending, pod)
	}
}

func (s *objectSorter) addLimits(csiNode *storagev1.CSINode) {
	limits := map[string]int{}
	for _, driver := range csiNode.Spec.Drivers {
		if driver.Allocatable != nil && driver.Allocatable.Count != nil {
			limits[driver.Name] = int(*driver.Allocatable.Count)
		}
	}
	s.limits[csiNode.Name] = limits
}

func (s *objectSorter) addController(kind string, object metav1.Object, replicas *int32) {
	c := Controller{Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName(), Replicas: 1}
	if replicas != nil {
		c.Replicas = int(*replicas)
	}
	if owner := metav1.GetControllerOfNoCopy(object); kind == "ReplicaSet" && owner != nil && owner.Kind == "Deployment" {
		c.Deployment = owner.Name
	}
	s.Controllers = append(s.Controllers, c)
}
