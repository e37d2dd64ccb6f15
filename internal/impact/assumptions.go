package impact

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/simulate"
	"github.com/nodekit/nodekit/scheduling"
)

// assumptions describes what a pod's rejections assume about the pools. certain is false if an
// assumption may well be wrong.
func (j *judgement) assumptions(obstacles []obstacle) (words []string, certain bool) {
	certain = true
	var texts []string
	pools := map[string][]string{}
	add := func(o obstacle, text string, likely bool) {
		if pools[text] == nil {
			texts = append(texts, text)
		}
		pools[text], certain = append(pools[text], o.After.Name), certain && likely
	}
	for _, o := range obstacles {
		if o.rejection == nil || j.after.OutageBehind(j.Pod, *o.rejection) != nil {
			continue
		}
		if mayFitAnotherType(j.Pod, &o.After.Node, o.rejection.Reason) {
			add(o, "to launch only the instance types of the Nodes in the input (pass --instance-types)", false)
		}
		switch node := &o.After.Node; o.rejection.Reason {
		case scheduling.ReasonNodeSelector, scheduling.ReasonNodeAffinity:
			if node.RegistrationUnknown {
				add(o, "to have no labels but those that the autoscaler is told of", false)
			} else if platform := assumedPlatform(j.Pod, node); platform != "" {
				// The default is a poor guess for a pool that was something else.
				add(o, "to run "+platform, !o.usable)
			}
		case scheduling.ReasonResources:
			if node.DevicesUnknown && (node.Unsized != nil || asksForGPU(j.Pod)) {
				add(o, "to have no GPU, as the machine is not known", false)
			} else if node.SizeDeclared || node.SizeCapped {
				add(o, "to have the size in the capacity annotations", true)
			}
		case scheduling.ReasonTaint:
			if i := slices.IndexFunc(node.Taints, looksLikeStartupTaint); i >= 0 {
				add(o, "to keep the taint "+node.Taints[i].Key+" (pass --startup-taint if something removes it)", true)
			}
		}
	}
	for _, text := range texts {
		verb := " is assumed "
		if len(pools[text]) > 1 {
			verb = " are assumed "
		}
		words = append(words, report.List(pools[text])+verb+text)
	}
	if places := j.otherPlaces(); places != "" {
		return append(words, places), false
	}
	return words, certain
}

// mayFitAnotherType reports whether a rejection may be for want of an instance type that is not known.
func mayFitAnotherType(pod *corev1.Pod, node *nodepool.NodeTemplate, reason scheduling.Reason) bool {
	if node.Launch == nil || !node.Launch.Partial || reason == scheduling.ReasonTaint {
		return false
	}
	for key := range simulate.LabelKeys(&pod.Spec) {
		_, ofType := node.Launch.InstanceTypes[0].Labels[key]
		if _, ofPool := node.Labels[nodepool.StableKey(key)]; ofType && !ofPool {
			return true
		}
	}
	return reason == scheduling.ReasonResources
}

func looksLikeStartupTaint(taint corev1.Taint) bool {
	key := strings.ToLower(taint.Key)
	return slices.ContainsFunc([]string{"ready", "init", "start", "boot", "unregistered"}, func(word string) bool { return strings.Contains(key, word) })
}

// assumedPlatform returns the default OS or architecture, if that assumption decides whether the pod
// selects the node.
func assumedPlatform(pod *corev1.Pod, node *nodepool.NodeTemplate) string {
	required := nodeaffinity.GetRequiredNodeAffinity(pod)
	selects := func(n nodepool.NodeTemplate) bool {
		matches, _ := required.Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: n.AllLabels()}}) // the pod is valid
		return matches
	}
	otherArch, otherOS := *node, *node
	otherArch.Arch, otherOS.OS = "arm64", "windows"
	switch {
	case node.Arch == "" && selects(otherArch) != selects(*node):
		return nodepool.DefaultArch
	case node.OS == "" && selects(otherOS) != selects(*node):
		return nodepool.DefaultOS
	}
	return ""
}

// noteAssumedPools reports a workload that has lost a pool, and fits the remaining ones only by an assumption.
func (j *judgement) noteAssumedPools(lost string) {
	asksForArch := simulate.LabelKeys(&j.Pod.Spec).Has(corev1.LabelArchStable)
	severity, assumption := report.Note, ""
	var names []string
	for _, fit := range j.now.Feasible {
		switch node := &j.is[fit.Pool].After.Node; {
		case node.RegistrationUnknown:
			severity, assumption = report.Warning, "whose taints are not known"
		case asksForArch && assumedPlatform(j.Pod, node) == nodepool.DefaultArch:
			assumption = cmp.Or(assumption, "assumed to run "+nodepool.DefaultArch)
		default:
			return
		}
		names = append(names, fit.Pool)
	}
	cause := report.List(names) + ", " + assumption
	j.report(j.Workload, severity, rules.NotEvaluated, j.nameOf(lost), "spec", cause, j.Object()+" now fits only "+cause, "")
}
