package rollout

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"

	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/workload"
	"github.com/nodekit/nodekit/scheduling"
)

// pod is one replica. After an eviction it stands for its replacement.
type pod struct {
	object   *corev1.Pod
	workload *workload.Workload
	app      *app
	// like is the same for pods that fit the same nodes.
	like *corev1.Pod
	// node is where the pod starts, or empty. Unless it is bound, that is only one of the places where it may be.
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
	pods []*pod
	// reported is set once a finding tells of worse than an interruption.
	reported bool
}

func (p *pod) isBare() bool { return metav1.GetControllerOfNoCopy(p.object) == nil }

// finishes reports whether the pod is one that runs to completion.
func (p *pod) finishes() bool {
	owner := metav1.GetControllerOfNoCopy(p.object)
	policy := p.object.Spec.RestartPolicy
	return owner != nil && owner.Kind == "Job" || policy == corev1.RestartPolicyNever || policy == corev1.RestartPolicyOnFailure
}

// isUnready reports whether the input shows the pod running and not ready. It is taken to stay so.
func (p *pod) isUnready() bool {
	status := &p.object.Status
	return status.Phase == corev1.PodRunning && len(status.Conditions) > 0 && !slices.ContainsFunc(status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func (p *pod) startsReady() bool {
	return p.node != "" && !p.isUnready() && (!p.bound || p.object.Status.Phase != corev1.PodPending)
}

func (p *pod) toleratesCordon() bool {
	return slices.ContainsFunc(p.object.Spec.Tolerations, func(t corev1.Toleration) bool {
		anyKey := t.Key == "" && t.Operator == corev1.TolerationOpExists
		cordon := t.Key == corev1.TaintNodeUnschedulable && t.Value == ""
		return (anyKey || cordon) && (t.Effect == "" || t.Effect == corev1.TaintEffectNoSchedule)
	})
}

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
	a.namespaceLabels = map[string]labels.Set{}
	for _, namespace := range a.cluster.Namespaces {
		a.namespaceLabels[namespace.Name] = labels.Merge(namespace.Labels, labels.Set{corev1.LabelMetadataName: namespace.Name})
	}
	nodes := sets.New[string]()
	for _, node := range a.Nodes {
		nodes.Insert(node.Object.Name)
	}
	apps := map[string]*app{}
	for _, w := range a.Workloads.Workloads {
		if w.Invalid || w.Alternative {
			continue
		}
		name := appName(w)
		for _, p := range replicas(w, nodes) {
			if apps[name] == nil {
				apps[name] = &app{index: len(a.apps), name: name}
				a.apps = append(a.apps, apps[name])
			}
			p.workload, p.app = w, apps[name]
			p.app.pods, a.pods, a.byObject[p.object] = append(p.app.pods, p), append(a.pods, p), p
			a.volumes.findLocal(p)
		}
		a.addControllers(w)
	}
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
		p := &pod{object: &object, like: w.Pod}
		if volumes, hasOwn := ownClaims[name]; hasOwn {
			object.Spec.Volumes, p.like = volumes, &object
		}
		return p
	}
	taken := map[string]bool{}
	for _, listed := range w.Pods {
		p := &pod{object: listed.Pod, like: w.Pod, node: listed.Node, bound: true}
		if !nodes.Has(listed.Node) {
			p = fromTemplate(listed.Name)
			p.object.Labels, p.object.Status = listed.Labels, listed.Status
		} else if w.Kind == "StatefulSet" {
			p.like = listed.Pod
		}
		p.named, taken[listed.Name], pods = true, true, append(pods, p)
	}
	for i := 0; len(pods) < w.Replicas; i++ {
		if name := w.ReplicaName(i); !taken[name] {
			p := fromTemplate(name)
			p.named, pods = w.Kind == "StatefulSet", append(pods, p)
		}
	}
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
		if owner := metav1.GetControllerOfNoCopy(listed.Pod); owner != nil && owner.Kind == "ReplicaSet" && !replicaSets.Has(owner.Name) {
			replicaSets.Insert(owner.Name)
			*controllers = append(*controllers, scheduling.Controller{Kind: owner.Kind, Namespace: w.Namespace, Name: owner.Name, Deployment: w.Name})
		}
	}
}

// drainRule returns what the drain of one of a pool's nodes does with a pod.
func (a *analysis) drainRule(of *pool, p *pod) nodepool.DrainRule {
	if of.settings.SkipDrain {
		return nodepool.DrainRule{Behavior: nodepool.Skip}
	}
	matches := func(selector labels.Selector, set labels.Set) bool { return selector == nil || selector.Matches(set) }
	tolerates := func(taint *corev1.Taint) bool {
		return taint == nil || corev1helpers.TolerationsTolerateTaint(klog.Logger{}, p.object.Spec.Tolerations, taint, false)
	}
	for _, rule := range of.settings.DrainRules {
		for _, s := range rule.Pods {
			if matches(s.Labels, p.object.Labels) && matches(s.Annotations, p.object.Annotations) && tolerates(s.Tolerates) &&
				(s.NamespaceLabels == nil || s.NamespaceLabels.Matches(a.labelsOfNamespace(p.object.Namespace))) {
				return rule
			}
		}
	}
	return nodepool.DrainRule{}
}

func (a *analysis) labelsOfNamespace(name string) labels.Set {
	name = cmp.Or(name, corev1.NamespaceDefault)
	if a.namespaceLabels[name] == nil {
		a.namespaceLabels[name] = labels.Set{corev1.LabelMetadataName: name}
	}
	return a.namespaceLabels[name]
}
