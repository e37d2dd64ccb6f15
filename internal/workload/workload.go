// Package workload reads what runs in a cluster from rendered manifests or the
// output of kubectl get, and counts each pod once.
package workload

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/nodekit/nodekit/internal/gpu"
	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/scheduling"
)

// MaxPods bounds the replicas of all workloads together. docs/inputs.md states it.
const MaxPods = 500_000

// KindClusterPolicy is the GPU operator's resource. It stands for the operator's
// DaemonSets, which no render holds.
const KindClusterPolicy = "ClusterPolicy"

// Set is the workloads of one cluster.
type Set struct {
	// Workloads and Daemons are each sorted by object.
	Workloads, Daemons []*Workload
	// Bound has the pods on each of the nodes that Read was told of.
	Bound map[string][]*corev1.Pod
	// Cluster has the namespaces, classes and volumes that pods refer to.
	Cluster scheduling.Cluster
	// Pods are those of the input that have not finished and are not on their way out.
	Pods []ListedPod
	// Finished are the Pods that have finished, and that nothing has deleted yet.
	Finished []*Workload
	// Budgets are the valid ones, each with its namespace. BudgetFindings says why any other is left out.
	Budgets        []*policyv1.PodDisruptionBudget
	BudgetFindings report.Findings
	// Files are those that held anything of the above, in use or not.
	Files []string

	// Unchecked are the objects that were not read. MakePods are those of them that make
	// pods or say where pods go, where no such pod is listed.
	Unchecked, MakePods []report.Unchecked
	// Patches are the partial objects that would change where a workload's pods go.
	Patches []*Workload

	Findings report.Findings

	// documents has those of the budgets and of what pods refer to.
	documents map[any]*manifest.Document
	storage
}

// ListedPod is a Pod of the input, with the node that it names there.
type ListedPod struct {
	*corev1.Pod
	Node string
}

// Workload is a pod, or a controller with its pods.
type Workload struct {
	Kind, Namespace, Name string
	Document              *manifest.Document

	// Pod stands for each of the pods.
	Pod *corev1.Pod
	// Replicas is the number of pods that run at once. It is 0 for a daemon, and
	// for what is scaled to zero or suspended.
	Replicas int
	// MaxReplicas is that of its HorizontalPodAutoscaler, or 0.
	MaxReplicas int
	// Pods are its own among Set.Pods.
	Pods []ListedPod
	// Running counts, by node, the replicas that are in Set.Bound.
	Running map[string]int
	// WithOwnClaims are the pending replicas of a StatefulSet that have a claim in the input.
	WithOwnClaims []*corev1.Pod
	// Invalid is set if the API server would refuse the pods. Set.Findings says why.
	Invalid bool
	// Alternative is set for a further version of a name that is listed already. It is
	// judged by itself, and takes no room.
	Alternative bool
	// Caveats are what is not evaluated because of how the workload was read.
	Caveats []Caveat

	// DaemonSet is set for a daemon alone.
	DaemonSet *appsv1.DaemonSet
	GPU       gpu.Role
	// CSIDriver is the driver whose node plugin the daemon is, if any.
	CSIDriver string

	// template is the path of the pod in the document, and is empty for a Pod.
	template string
	owner    reference
	// claimTemplates is the number of a StatefulSet's, which stand last among the pod's volumes.
	claimTemplates, firstOrdinal int
	// inactive is set for what has finished or is on its way out.
	inactive bool
}

// Caveat is something about a workload that is not evaluated.
type Caveat struct {
	// Field is a path from the root of the workload's document.
	Field, Message, Fix string
}

// A reference names an object.
type reference struct{ kind, namespace, name string }

func (w *Workload) reference() reference { return reference{w.Kind, w.Namespace, w.Name} }

// Object returns Kind/namespace/name.
func (w *Workload) Object() string { return w.Kind + "/" + w.Namespace + "/" + w.Name }

// Pending returns the number of replicas that need a node.
func (w *Workload) Pending() int {
	if w.Alternative {
		return 0
	}
	pending := w.Replicas
	for _, running := range w.Running {
		pending -= running
	}
	return pending
}

// Field turns a path in the pod, such as spec.tolerations, into one in the document.
func (w *Workload) Field(inPod string) string {
	if w.Kind == KindClusterPolicy {
		if rest, ok := strings.CutPrefix(inPod, "spec.tolerations"); ok {
			return "spec.daemonsets.tolerations" + rest
		}
		return ""
	}
	return strings.Trim(w.template+"."+inPod, ".")
}

// Location returns where a field of the workload's document stands.
func (w *Workload) Location(field string) report.Location {
	return report.Location{Object: w.Object(), Field: field, File: w.Document.File, Line: w.Document.Root.LineOf(field)}
}

// Finding returns a finding at a field of the workload's document.
func (w *Workload) Finding(severity report.Severity, rule, field, message, fix string) report.Finding {
	return w.Location(field).Finding(severity, rule, message, fix)
}

// NotEvaluated returns a note for each of the workload's own caveats and the engine's.
func (w *Workload) NotEvaluated(caveats []scheduling.Caveat) report.Findings {
	var notes report.Findings
	for _, c := range w.Caveats {
		notes = append(notes, w.Finding(report.Note, rules.NotEvaluated, c.Field, c.Message, c.Fix))
	}
	for _, c := range caveats {
		notes = append(notes, w.Finding(report.Note, rules.NotEvaluated, w.VolumeField(c.Field), c.Message, ""))
	}
	return notes
}
