package simulation

import (
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodekit/nodekit/scheduling/internal/disruption"
	"github.com/nodekit/nodekit/scheduling/internal/filter"
	"github.com/nodekit/nodekit/scheduling/internal/podspec"
)

// A Pod is a Pod object and its replacements. All clones of a Simulation share it.
type Pod struct {
	// Object is nil for the pod that stands for those of a DaemonSet.
	Object *corev1.Pod

	bound  *filter.BoundPod
	member disruption.Member
	// wasBound is set for a pod that the cluster had on a node. Its replacement does not name that node.
	wasBound bool
	// incoming is compiled when the pod first needs a node.
	incoming *incoming
}

// incoming is a pod that is to be placed. Either invalid is set, or the other two fields are.
type incoming struct {
	*filter.Pod
	replacement *filter.BoundPod
	invalid     field.ErrorList
}

// registry has the pods that a Simulation or one of its clones has seen.
type registry struct {
	mutex    sync.Mutex
	cluster  *filter.Cluster
	budgets  *disruption.Index
	parts    *podspec.Parts
	rules    map[*podspec.NodeRules]*filter.NodeRules
	byObject map[*corev1.Pod]*Pod
	// byID is indexed by filter.BoundPod.ID.
	byID []*Pod
}

func (r *registry) add(bound *filter.BoundPod, object *corev1.Pod) *Pod {
	p := &Pod{Object: bound.Object, bound: bound, member: r.budgets.Member(object)}
	r.byID = append(r.byID, p)
	if p.Object != nil {
		r.byObject[p.Object] = p
	}
	return p
}

func (r *registry) podOf(bound *filter.BoundPod) *Pod {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.byID[bound.ID]
}

// Pod returns what stands for an object that is not nil. One that is new is in no Simulation yet.
func (s *Simulation) Pod(object *corev1.Pod) *Pod {
	r := s.registry
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if p := r.byObject[object]; p != nil {
		return p
	}
	bound := r.cluster.NewBoundPod(r.parts, object)
	s.live.Register(bound)
	return r.add(bound, object)
}

func (r *registry) compile(p *Pod) *incoming {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if p.incoming != nil {
		return p.incoming
	}
	object := *p.Object
	if p.wasBound {
		object.Spec.NodeName = ""
	}
	spec, errs := r.parts.Incoming(&object)
	p.incoming = &incoming{invalid: errs}
	if len(errs) == 0 {
		if r.rules[spec.NodeRules] == nil {
			r.rules[spec.NodeRules] = r.cluster.NewNodeRules(spec.NodeRules)
		}
		p.incoming.Pod = r.cluster.NewPod(spec, r.rules[spec.NodeRules])
		p.incoming.replacement = p.bound.Replacement(p.incoming.Pod)
	}
	return p.incoming
}

// A status is what the budgets see of a pod. The zero value is a pod that does not exist.
type status struct {
	exists bool
	health disruption.Health
}

var (
	gone    = status{}
	pending = status{true, disruption.Inactive}
)

func running(ready bool) status {
	if ready {
		return status{true, disruption.Ready}
	}
	return status{true, disruption.NotReady}
}

// counts returns what the pod adds to a budget's pods, and to its healthy ones.
func (s status) counts() (pods, healthy int) {
	switch {
	case !s.exists:
		return 0, 0
	case s.health == disruption.Ready:
		return 1, 1
	}
	return 1, 0
}

// statusOnNode returns that of a bound pod. One without conditions comes from a manifest, and is taken to be ready.
func statusOnNode(pod *corev1.Pod) status {
	if isTerminalOrDeleting(pod) || pod.Status.Phase == corev1.PodPending {
		return pending
	}
	isReady := func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue }
	return running(len(pod.Status.Conditions) == 0 || slices.ContainsFunc(pod.Status.Conditions, isReady))
}

// statusOncePlaced expects a replacement to fail as its predecessor did.
func (p *Pod) statusOncePlaced() status {
	return running(p.Object.Status.Phase != corev1.PodRunning || statusOnNode(p.Object) != running(false))
}

func isTerminalOrDeleting(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil || podspec.IsTerminal(pod)
}

// belongsToNode reports whether the pod is a DaemonSet's, or the mirror of a static pod.
func (p *Pod) belongsToNode() bool {
	if p.Object == nil {
		return true
	}
	_, isMirror := p.Object.Annotations[corev1.MirrorPodAnnotationKey]
	owner := metav1.GetControllerOfNoCopy(p.Object)
	return isMirror || owner != nil && (owner.Kind == "DaemonSet" || owner.Kind == "Node")
}

// isRecreated reports whether a controller makes another pod once this one is gone.
func (p *Pod) isRecreated() bool {
	if p.belongsToNode() {
		return false
	}
	// A StatefulSet waits for a terminating pod. Other controllers have replaced it already.
	owner := metav1.GetControllerOfNoCopy(p.Object)
	return owner != nil && (owner.Kind == "StatefulSet" || !isTerminalOrDeleting(p.Object))
}
