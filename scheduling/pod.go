package scheduling

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodekit/nodekit/scheduling/internal/podspec"
)

// Validate returns what a Kubernetes 1.34 API server would refuse in the
// scheduling fields of a new Pod: node name and selector, affinity,
// tolerations, spread constraints, resources and ports. Other fields are
// not looked at. The pod may be a template or already admitted.
//
// The path is that of the pod itself: nil for a Pod, and spec.template for the
// template of a Deployment.
func Validate(pod *corev1.Pod, path *field.Path) field.ErrorList { return podspec.Validate(pod, path) }

// Admit returns a copy of the pod with the changes to its scheduling fields
// that the API server makes when it creates a Pod, and does not make to a
// workload's template:
//
//   - missing requests are taken from limits, and quantities are rounded up to a thousandth;
//   - under hostNetwork, each containerPort becomes a hostPort;
//   - matchLabelKeys and mismatchLabelKeys are folded into their selectors;
//   - not-ready and unreachable nodes are tolerated for 300 seconds;
//   - the PriorityClass gives the priority, and the RuntimeClass the overhead,
//     a node selector and tolerations.
//
// Admitting a pod twice changes nothing more. LimitRanges and webhooks are not applied.
func (s *Scheduler) Admit(pod *corev1.Pod) *corev1.Pod { return s.cluster.Compiler.Admit(pod) }
