package workload

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
)

// apiVersions has that of each built-in kind whose absence changes a verdict.
var apiVersions = map[string]string{
	kindPod: "v1", kindDeployment: "apps/v1", kindReplicaSet: "apps/v1", kindStatefulSet: "apps/v1", kindDaemonSet: "apps/v1",
	kindJob: "batch/v1", kindCronJob: "batch/v1", kindBudget: "policy/v1", "PersistentVolume": "v1", "PersistentVolumeClaim": "v1",
	"ReplicationController": "v1", "HorizontalPodAutoscaler": "autoscaling/v2",
}

var builtinKinds = sets.List(sets.KeySet(apiVersions))

// checkKind refuses an object that no reader has taken because its kind or API version is misspelt.
func checkKind(d *manifest.Document) error {
	if strings.Contains(d.Group(), ".") || d.Root.Get("metadata") == nil || slices.Contains(commonKinds, d.Kind) {
		return nil
	}
	if d.Kind == "" && d.APIVersion != "" {
		return &manifest.Error{File: d.File, Line: d.Root.Line(), Message: "this object has no kind", Fix: "add the field kind"}
	}
	meant, near := rules.Nearest(d.Kind, builtinKinds)
	if !near || meant == d.Kind && strings.HasPrefix(apiVersions[meant], d.Group()+"/") {
		return nil
	}
	field, value := "kind", meant
	if meant == d.Kind {
		field, value = "apiVersion", apiVersions[meant]
	}
	return &manifest.Error{
		File: d.File, Line: d.Root.LineOf(field), Fix: "write " + field + ": " + value,
		Message: "the apiVersion " + rules.Quote(d.APIVersion) + " has no kind " + rules.Quote(d.Kind),
	}
}

// commonKinds spare a dump's many other objects the search for a misspelling.
var commonKinds = []string{"Node", "CSINode", "ConfigMap", "Secret", "Service", "ServiceAccount", "Event"}

// IsWorkloadOrBudget reports whether a document belongs among the workloads.
func IsWorkloadOrBudget(d *manifest.Document) bool {
	return isWorkload(d) || d.Kind == kindBudget && !d.IsCustom()
}

// LeftOut lists the workloads and budgets that stand among the pools, and not among the workloads.
func LeftOut(pools, workloads []*manifest.Document) (unchecked []report.Unchecked) {
	var given sets.Set[reference]
	for _, d := range pools {
		if !IsWorkloadOrBudget(d) {
			continue
		}
		if given == nil {
			given = sets.New[reference]()
			for _, w := range workloads {
				given.Insert(reference{w.Kind, w.Namespace, w.Name})
			}
		}
		if !given.Has(reference{d.Kind, d.Namespace, d.Name}) {
			unchecked = append(unchecked, report.Unchecked{Location: d.Location(""), Kind: d.Kind, Reason: "among the pools, not the workloads"})
		}
	}
	return unchecked
}
