package clusterapi

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/taints"
)

var taintOwners = rules.TaintOwners()

// validate checks the pool against the policy. The policy is written for a chart, which must serve every cluster, so
// some of what it refuses is no error here.
func (d *deployment) validate() {
	policy := d.in.Policy
	layout, errs := policy.Resolve(d.Spec, d.Path)
	var working []string
	errs = slices.DeleteFunc(errs, func(err *field.Error) bool {
		key, _ := err.BadValue.(string)
		switch {
		case err.Origin == rules.TaintReserved && d.reservedTaintWorks(key):
			working = append(working, key)
			if d.in.IsStartupTaint(key) {
				return true
			}
		case err.Origin == rules.LabelOwned && d.Bootstrap.OS == "" && d.in.OS == "":
			// No config is rendered for this pool, and the kubelet accepts the label.
		default:
			return false
		}
		d.ReportFaults(report.Warning, field.ErrorList{err})
		return true
	})
	if len(errs) == 0 && working != nil {
		for _, taint := range d.Spec.Taints {
			working = append(working, taint.Key)
		}
		policy.Taints, _ = taints.NewPolicy(taints.Options{AllowKeys: working}) // the keys are valid
		layout, _ = policy.Resolve(d.Spec, d.Path)
	}
	d.SetLayout(layout, errs, &d.in.Options)
}

// reservedTaintWorks reports whether a taint in one of Kubernetes' own domains does what it says.
func (d *deployment) reservedTaintWorks(key string) bool {
	if _, builtin := rules.OwnerOf(taintOwners, key); !builtin { // so the user has reserved it
		return false
	}
	if !slices.ContainsFunc(d.kubelet.taints, func(t taint) bool { return t.Key == key }) {
		return !refusedInTemplate(key)
	}
	// Controllers take these off a node that is well.
	return !slices.Contains([]string{
		corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable, corev1.TaintNodeUnschedulable, corev1.TaintNodeMemoryPressure,
		corev1.TaintNodeDiskPressure, corev1.TaintNodePIDPressure, corev1.TaintNodeNetworkUnavailable,
		"ToBeDeletedByClusterAutoscaler", "DeletionCandidateOfClusterAutoscaler", "node.cluster.x-k8s.io/outdated-revision",
	}, key)
}

// refusedInTemplate follows the webhook of a worker's machine template.
func refusedInTemplate(key string) bool {
	switch domain, name, _ := strings.Cut(key, "/"); domain {
	case "node.kubernetes.io":
		return key != corev1.TaintNodeOutOfService
	case "node.cluster.x-k8s.io":
		return name == "uninitialized" || name == "outdated-revision"
	case "node-role.kubernetes.io":
		return name == "control-plane" || name == "master"
	default:
		return domain == "node.cloudprovider.kubernetes.io"
	}
}
