package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/scheduling"
)

// Options tells Read of nodes that exist.
type Options struct {
	// Nodes are their names. A pod that is bound to one stays there, and a pod
	// that is bound to any other is placed anew.
	Nodes sets.Set[string]
	// Beside are the documents that the nodes came with. Their bound pods take
	// room, but are not workloads.
	Beside []*manifest.Document
	// IsBefore is set for the old side of a plan, whose misspelt kinds the change may correct.
	IsBefore bool
}

type reader struct {
	Set
	nodes sets.Set[string]
	// listed has every named workload, counted or not.
	listed map[reference]*Workload
	// referents has the namespaces, classes and volumes that were read.
	referents sets.Set[reference]
	// lastOwned has the pod that was last read of each owner.
	lastOwned map[reference]*corev1.Pod
	budgets   map[reference]*policyv1.PodDisruptionBudget
}

// Read returns the workloads among the documents. The error joins a
// *manifest.Error for each document that cannot be read, or is the context's.
func Read(ctx context.Context, documents []*manifest.Document, opts Options) (*Set, error) {
	r := &reader{
		Set:     Set{Bound: map[string][]*corev1.Pod{}, documents: map[any]*manifest.Document{}},
		budgets: map[reference]*policyv1.PodDisruptionBudget{},
		nodes:   opts.Nodes, listed: make(map[reference]*Workload, len(documents)), referents: sets.New[reference](),
		lastOwned: map[reference]*corev1.Pod{},
	}
	var found, bound []*Workload
	var others []*manifest.Document
	var errs []error
	for i, d := range slices.Concat(documents, opts.Beside) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		beside := i >= len(documents)
		used, err := r.readReferent(d)
		if isWorkload(d) && (!beside || d.Kind == kindPod && r.nodes.Has(d.Root.Get("spec", "nodeName").Value())) {
			var w *Workload
			w, err = decode(d)
			r.shareWithSibling(w)
			switch {
			case err != nil:
			case beside:
				bound = append(bound, w)
			default:
				found = append(found, w)
			}
			used = true
		} else if !beside && !used {
			others = append(others, d)
			if !opts.IsBefore {
				err = checkKind(d)
			}
		}
		if err != nil {
			errs = append(errs, err)
		}
		if used && !beside && (len(r.Files) == 0 || r.Files[len(r.Files)-1] != d.File) {
			r.Files = append(r.Files, d.File)
		}
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	if len(found)+len(r.Budgets)+len(r.BudgetFindings)+len(r.Cluster.PersistentVolumes) == 0 { // namespaces and classes are of no use alone
		r.Files = nil
	}
	found = r.listVersions(found)
	for _, w := range bound {
		if r.listed[w.reference()] == nil {
			r.listed[w.reference()] = w
			r.bind(w, r.controllerOf(w))
		}
	}
	r.resolveWorkloadRefs(found)
	others, err := r.applyAutoscalers(others)
	if err != nil {
		return nil, err
	}
	r.listUnchecked(others, found)
	for _, w := range found {
		r.add(w)
	}
	for _, list := range [][]*Workload{r.Workloads, r.Daemons, r.Finished} {
		slices.SortStableFunc(list, func(a, b *Workload) int {
			return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
		})
	}
	if err := r.checkSize(); err != nil {
		return &r.Set, err
	}
	r.indexClaims()
	r.addOwnClaims()
	return &r.Set, nil
}

// readReferent reads an object that pods refer to, and reports whether d is one.
func (r *reader) readReferent(d *manifest.Document) (bool, error) {
	c := &r.Cluster
	switch d.Group() + "/" + d.Kind {
	case "/Namespace":
		return true, appendOnce(r, d, &c.Namespaces)
	case "policy/" + kindBudget:
		return true, r.readBudget(d)
	case "/PersistentVolumeClaim":
		return true, appendOnce(r, d, &c.PersistentVolumeClaims)
	case "/PersistentVolume":
		return true, appendOnce(r, d, &c.PersistentVolumes)
	case "storage.k8s.io/StorageClass":
		return true, appendOnce(r, d, &c.StorageClasses)
	case "scheduling.k8s.io/PriorityClass":
		return true, appendOnce(r, d, &c.PriorityClasses)
	case "resource.k8s.io/DeviceClass":
		return true, appendOnce(r, d, &c.DeviceClasses)
	case "node.k8s.io/RuntimeClass":
		return true, appendOnce(r, d, &c.RuntimeClasses)
	}
	return false, nil
}

func appendOnce[T any](r *reader, d *manifest.Document, list *[]*T) error {
	name := reference{d.Kind, d.Namespace, d.Name}
	if r.referents.Has(name) {
		return nil
	}
	r.referents.Insert(name)
	object := new(T)
	*list, r.documents[object] = append(*list, object), d
	return manifest.Decode(d, object)
}

// controllerOf returns the topmost listed controller above a workload, or nil.
func (r *reader) controllerOf(w *Workload) *Workload {
	var top *Workload
	// No built-in chain is longer, and the bound ends a cycle.
	for at, depth := w, 0; depth < 2; depth++ {
		owner := r.ownerOf(at)
		if owner == nil || !templateCovers(owner.Kind, at.Kind) {
			break
		}
		// A suspended CronJob's Jobs go on, and more can be made from it by hand.
		if owner.Kind == kindCronJob && owner.Replicas == 0 {
			break
		}
		top, at = owner, owner
	}
	return top
}

// templateCovers reports whether an owner's template accounts for what it owns. An operator
// may make its own Deployment the owner of anything, to have it deleted with it.
func templateCovers(owner, owned string) bool {
	switch owned {
	case kindPod:
		return owner != kindPod
	case kindReplicaSet:
		return owner == kindDeployment || owner == kindRollout
	case kindJob:
		return owner == kindCronJob
	}
	return owned == kindDaemonSet && owner == KindClusterPolicy
}

func (r *reader) ownerOf(w *Workload) *Workload {
	if owner := r.listed[w.owner]; owner != nil || w.Kind != kindPod {
		return owner
	}
	// The link may be missing, as from "kubectl get deployments,pods". Its name says whose it is.
	above := w.owner
	switch last := strings.LastIndex(above.name, "-"); {
	case last < 0:
		return nil
	case above.kind == kindReplicaSet && above.name[last+1:] == w.Pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]:
		above.kind, above.name = kindDeployment, above.name[:last]
	case above.kind == kindReplicaSet && above.name[last+1:] == w.Pod.Labels["rollouts-pod-template-hash"]:
		above.kind, above.name = kindRollout, above.name[:last]
	case above.kind == kindJob && strings.Trim(above.name[last+1:], "0123456789") == "":
		above.kind, above.name = kindCronJob, above.name[:last]
	}
	return r.listed[above]
}

// bind puts a pod on its node, if that is known, as a replica of a workload or of none.
func (r *reader) bind(pod, of *Workload) bool {
	node := pod.Pod.Spec.NodeName
	if pod.Kind != kindPod || !r.nodes.Has(node) || hasFinished(pod.Pod) {
		return false
	}
	r.Bound[node] = append(r.Bound[node], pod.Pod)
	if of != nil && !pod.inactive && of.Pending() > 0 {
		if of.Running == nil {
			of.Running = map[string]int{}
		}
		of.Running[node]++
	}
	return true
}

func (r *reader) add(w *Workload) {
	controller := r.controllerOf(w)
	bound := !w.Alternative && r.bind(w, cmp.Or(controller, w))
	if w.Kind == kindPod && !w.inactive && !w.Alternative {
		listed, of := ListedPod{w.Pod, w.Pod.Spec.NodeName}, cmp.Or(controller, w)
		r.Pods, of.Pods = append(r.Pods, listed), append(of.Pods, listed)
	}
	if w.Kind == kindPod && hasFinished(w.Pod) && w.Pod.DeletionTimestamp == nil {
		r.Finished = append(r.Finished, w)
	}
	_, static := w.Pod.Annotations[corev1.MirrorPodAnnotationKey]
	switch {
	case w.inactive, controller != nil, static, w.owner.kind == "Node":
		return
	case w.Kind == kindPod && w.owner.kind == kindDaemonSet:
		if bound {
			return
		}
		w = r.daemonFrom(w)
	case !bound && w.DaemonSet == nil && w.Pod.Spec.NodeName != "":
		r.unpin(w)
	}
	r.validate(w)
	if w.DaemonSet != nil {
		r.Daemons = append(r.Daemons, w)
	} else {
		r.Workloads = append(r.Workloads, w)
	}
}

// daemonFrom returns the DaemonSet that a pod belongs to, as far as the pod tells.
func (r *reader) daemonFrom(pod *Workload) *Workload {
	w := &Workload{Kind: kindDaemonSet, Namespace: pod.Namespace, Name: pod.owner.name, Document: pod.Document, Pod: pod.Pod.DeepCopy()}
	w.Pod.Spec.NodeName = ""
	// The controller puts the node's name in place of the template's terms.
	if affinity := w.Pod.Spec.Affinity; affinity != nil {
		affinity.NodeAffinity = nil
	}
	w.Caveats = []Caveat{{"spec.affinity", "only the DaemonSet's pods were given, and they do not show its node affinity", "add the DaemonSet"}}
	w.becomeDaemon()
	r.listed[w.reference()] = w
	return w
}

// unpin clears spec.nodeName where that node is not simulated.
func (r *reader) unpin(w *Workload) {
	pod := w.Pod
	scheduled := pod.UID != "" || !pod.CreationTimestamp.IsZero() || pod.Status.Phase != "" || w.Kind == kindPod && w.owner.kind != ""
	if !scheduled && r.nodes.Len() > 0 {
		return
	}
	if !scheduled {
		w.Caveats = append(w.Caveats, Caveat{Field: w.Field("spec.nodeName"), Message: "the pool of the node that the pod names is not known, so the pod is judged as if it named none"})
	}
	pod.Spec.NodeName = ""
}

func (r *reader) validate(w *Workload) {
	fail := func(field, message string) {
		w.Invalid = true
		r.Findings = append(r.Findings, w.Finding(report.Error, rules.WorkloadInvalid, field, "the API server would refuse this: "+message, "correct the field"))
	}
	if w.Replicas < 0 {
		w.Replicas = 0
		fail(w.CountField(), "the count is negative")
	}
	if len(w.Pod.Spec.Containers) == 0 && w.Kind != KindClusterPolicy {
		fail(w.Field("spec.containers"), "a pod needs a container")
	}
	for _, err := range scheduling.Validate(w.Pod, nil) {
		fail(w.Field(err.Field), err.ErrorBody())
	}
}

func (r *reader) checkSize() error {
	var largest *Workload
	var total int64
	for _, w := range r.Workloads {
		if total += int64(w.Replicas); largest == nil || w.Replicas > largest.Replicas {
			largest = w
		}
	}
	if total <= MaxPods {
		return nil
	}
	field := largest.CountField()
	return &manifest.Error{
		File: largest.Document.File, Line: largest.Document.Root.LineOf(field), Field: field,
		Message: fmt.Sprintf("the workloads have %d replicas in all, past the limit of %d", total, MaxPods), Fix: "lower the count, or give fewer workloads",
	}
}
