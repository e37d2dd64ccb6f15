package rollout

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/internal/simulate"
	"github.com/nodekit/nodekit/internal/workload"
	"github.com/nodekit/nodekit/scheduling"
)

// pod is one replica. After an eviction it stands for its replacement.
type pod struct {
	index    int
	object   *corev1.Pod
	workload *workload.Workload
	app      *app
	// representative is one pointer for all the pods that fit the same nodes.
	representative *corev1.Pod
	// node is the pod's node at the start, or empty. Unless bound is set, that is only one of the
	// nodes that it may be on.
	node  string
	bound bool
	// named is set if the object has the pod's real name.
	named bool

	budgets []*budget
	// refused is set if no eviction of the pod is ever allowed.
	refused bool
	// local is set if a volume ties the pod to its node, and lost if that node goes for certain.
	local, lost bool
}

// app is the pods of one controller, which need not be in the input, or one pod without any.
type app struct {
	index int
	// name is Kind/namespace/name.
	name string
	// pods are in the order of their ordinals, where they have any.
	pods          []*pod
	startsInOrder bool
	// reported is set once the app has a finding that is worse than an interruption.
	reported bool
}

func objectsOf(pods []*pod) []*corev1.Pod {
	objects := make([]*corev1.Pod, len(pods))
	for i, p := range pods {
		objects[i] = p.object
	}
	return objects
}

func (p *pod) isBare() bool { return metav1.GetControllerOfNoCopy(p.object) == nil }

func (p *pod) belongsToJob() bool {
	owner := metav1.GetControllerOfNoCopy(p.object)
	return owner != nil && owner.Kind == "Job"
}

// finishes reports whether the pod is one that runs to completion.
func (p *pod) finishes() bool {
	policy := p.object.Spec.RestartPolicy
	return p.belongsToJob() || policy == corev1.RestartPolicyNever || policy == corev1.RestartPolicyOnFailure
}

// isUnready reports whether the input shows the pod running and not ready. It is taken to stay so.
func (p *pod) isUnready() bool {
	status := &p.object.Status
	isReady := func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue }
	return status.Phase == corev1.PodRunning && len(status.Conditions) > 0 && !slices.ContainsFunc(status.Conditions, isReady)
}

// failsToStart reports whether the input shows the pod pending for a fault, such as ImagePullBackOff. It is taken to stay so.
func (p *pod) failsToStart() bool {
	status := &p.object.Status
	fails := func(c corev1.ContainerStatus) bool {
		waiting := c.State.Waiting
		return waiting != nil && !slices.Contains([]string{"", "ContainerCreating", "PodInitializing"}, waiting.Reason)
	}
	return status.Phase == corev1.PodPending &&
		(slices.ContainsFunc(status.InitContainerStatuses, fails) || slices.ContainsFunc(status.ContainerStatuses, fails))
}

// becomesReady reports whether the pod, or its replacement, is ready once it has a node.
func (p *pod) becomesReady() bool { return !p.isUnready() && !p.failsToStart() }

func (p *pod) startsReady() bool {
	return p.node != "" && p.becomesReady() && (!p.bound || p.object.Status.Phase != corev1.PodPending)
}

func (p *pod) toleratesCordon() bool {
	return slices.ContainsFunc(p.object.Spec.Tolerations, func(t corev1.Toleration) bool {
		anyKey := t.Key == "" && t.Operator == corev1.TolerationOpExists
		cordon := t.Key == corev1.TaintNodeUnschedulable && t.Value == ""
		return (anyKey || cordon) && (t.Effect == "" || t.Effect == corev1.TaintEffectNoSchedule)
	})
}

// mayRunOnControlPlane reports whether the pod tolerates the taint of control plane nodes by name, and selects no others.
func (p *pod) mayRunOnControlPlane() bool {
	spec := &p.object.Spec
	tolerates := slices.ContainsFunc(spec.Tolerations, func(t corev1.Toleration) bool { return t.Key == controlPlaneRole })
	return tolerates && simulate.LabelKeys(&corev1.PodSpec{NodeSelector: spec.NodeSelector}).Delete(corev1.LabelOSStable).Len() == 0
}

const controlPlaneRole = "node-role.kubernetes.io/control-plane"

// name is what a message calls the pod.
func (p *pod) name() string {
	if p.named {
		return "Pod/" + p.object.Namespace + "/" + p.object.Name
	}
	return "a pod of " + p.app.name
}

// readPods gives each replica a pod, and lists the controllers whose replicas a budget counts.
func (a *analysis) readPods() {
	a.byObject = map[*corev1.Pod]*pod{}
	nodes := sets.New[string]()
	for _, node := range a.Nodes {
		nodes.Insert(node.Object.Name)
	}
	apps := map[string]*app{}
	for _, w := range a.Workloads.Workloads {
		switch {
		case w.Invalid, w.Alternative, w.IsHook() && !w.LeavesFinishedPod():
		case w.IsHook():
			for _, p := range replicas(w, nodes) {
				a.addFinished(p, w, apps)
			}
		default:
			for _, p := range replicas(w, nodes) {
				a.addPod(p, w, apps)
			}
			a.addControllers(w)
		}
	}
	for _, w := range a.Set.Finished {
		p := &pod{object: w.Pod, representative: w.Pod, node: w.Pod.Spec.NodeName, bound: true, named: true}
		if !nodes.Has(p.node) {
			p.representative, p.node, p.bound = new(*w.Pod), "", false
			p.representative.Spec.NodeName = ""
		}
		a.addFinished(p, w, apps)
	}
}

func (a *analysis) addPod(p *pod, w *workload.Workload, apps map[string]*app) {
	name := appName(w)
	if apps[name] == nil {
		apps[name] = &app{index: len(a.apps), name: name, startsInOrder: w.StartsInOrder()}
		a.apps = append(a.apps, apps[name])
	}
	p.index, p.workload, p.app = len(a.pods), w, apps[name]
	p.app.pods, a.pods, a.byObject[p.object] = append(p.app.pods, p), append(a.pods, p), p
	a.findLocal(p)
}

// addFinished leaves the pod out of the rehearsals, since it takes no room and nothing replaces it.
func (a *analysis) addFinished(p *pod, w *workload.Workload, apps map[string]*app) {
	name := appName(w)
	if apps[name] == nil {
		apps[name] = &app{name: name}
	}
	p.workload, p.app = w, apps[name]
	a.finished = append(a.finished, p)
}

func appName(w *workload.Workload) string {
	if owner := metav1.GetControllerOfNoCopy(w.Pod); owner != nil && w.Kind == "Pod" {
		return owner.Kind + "/" + w.Namespace + "/" + owner.Name
	}
	return w.Object()
}

// replicas returns the pods of a workload that the input lists, and makes the rest from its template.
func replicas(w *workload.Workload, nodes sets.Set[string]) (pods []*pod) {
	template := *w.Pod
	if w.Kind != "Pod" {
		template.OwnerReferences = []metav1.OwnerReference{{Kind: w.Kind, Name: w.Name, Controller: new(true)}}
	}
	if w.Kind == "CronJob" {
		template.OwnerReferences[0].Kind = "Job"
	}
	ownClaims := map[string][]corev1.Volume{}
	for _, replica := range w.WithOwnClaims {
		ownClaims[replica.Name] = replica.Spec.Volumes
	}
	fromTemplate := func(name string) *pod {
		object := template
		object.Name = name
		p := &pod{object: &object, representative: w.Pod}
		if volumes, hasOwn := ownClaims[name]; hasOwn {
			object.Spec.Volumes, p.representative = volumes, &object
		}
		return p
	}
	taken := map[string]bool{}
	for _, listed := range w.Pods {
		p := &pod{object: listed.Pod, representative: w.Pod, node: listed.Node, bound: true}
		if !nodes.Has(listed.Node) {
			p = fromTemplate(listed.Name)
			p.object.Labels, p.object.Status = listed.Labels, listed.Status
		} else if w.Kind == "StatefulSet" {
			p.representative = listed.Pod
		}
		p.named, taken[listed.Name], pods = true, true, append(pods, p)
	}
	for i := 0; len(pods) < w.Replicas; i++ {
		if name := w.ReplicaName(i); !taken[name] {
			p := fromTemplate(name)
			p.named, pods = w.Kind == "StatefulSet", append(pods, p)
		}
	}
	slices.SortFunc(pods, func(a, b *pod) int {
		return cmp.Or(cmp.Compare(len(a.object.Name), len(b.object.Name)), cmp.Compare(a.object.Name, b.object.Name))
	})
	return pods
}

func (a *analysis) addControllers(w *workload.Workload) {
	if w.Kind == "Pod" || w.Kind == "Job" || w.Kind == "CronJob" {
		return
	}
	controllers := &a.cluster.Controllers
	controller := scheduling.Controller{Kind: w.Kind, Namespace: w.Namespace, Name: w.Name, Replicas: w.Replicas}
	if w.MaxReplicas > 0 { // the pods show what its autoscaler chose
		controller.Replicas = max(w.Replicas, len(w.Pods))
	}
	*controllers = append(*controllers, controller)
	if w.Kind != "Deployment" {
		return
	}
	replicaSets := sets.New[string]()
	for _, listed := range w.Pods {
		owner := metav1.GetControllerOfNoCopy(listed.Pod)
		if owner != nil && owner.Kind == "ReplicaSet" && !replicaSets.Has(owner.Name) {
			replicaSets.Insert(owner.Name)
			*controllers = append(*controllers, scheduling.Controller{
				Kind: owner.Kind, Namespace: w.Namespace, Name: owner.Name, Deployment: w.Name,
			})
		}
	}
}
