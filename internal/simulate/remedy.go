package simulate

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/scheduling"
)

// FieldOf returns the field of a pod that a reason is about.
func FieldOf(reason scheduling.Reason) string {
	switch reason {
	case scheduling.ReasonTaint:
		return "spec.tolerations"
	case scheduling.ReasonNodeSelector:
		return "spec.nodeSelector"
	case scheduling.ReasonNodeAffinity:
		return "spec.affinity.nodeAffinity"
	case scheduling.ReasonResources, scheduling.ReasonHostPort:
		return "spec.containers"
	case scheduling.ReasonVolumeTopology:
		return "spec.volumes"
	case scheduling.ReasonTopologySpread:
		return "spec.topologySpreadConstraints"
	case scheduling.ReasonPodAffinity, scheduling.ReasonPodAntiAffinity:
		return "spec.affinity"
	}
	return "spec"
}

// Remedy says how a daemon gets onto a pool that excludes it.
func Remedy(why *scheduling.Exclusion) string {
	tolerate := "add to its tolerations: " + Tolerations(why.Tolerations)
	switch {
	case why.Reason == scheduling.ReasonTaint:
		return tolerate
	case why.Reason == scheduling.ReasonResources:
		return "give the pool larger nodes, or lower the pod's requests"
	case len(why.Tolerations) > 0:
		return "make the pool's labels and the pod's rule agree, and " + tolerate
	}
	return "make the pool's labels and the pod's rule agree"
}

// Tolerations writes a list in YAML's flow style.
func Tolerations(tolerations []corev1.Toleration) string {
	items := make([]string, len(tolerations))
	for i, t := range tolerations {
		var fields []string
		for _, f := range [][2]string{{"key", t.Key}, {"operator", string(t.Operator)}, {"value", t.Value}, {"effect", string(t.Effect)}} {
			if f[1] != "" {
				fields = append(fields, f[0]+": "+Scalar(f[1]))
			}
		}
		if t.TolerationSeconds != nil {
			fields = append(fields, fmt.Sprintf("tolerationSeconds: %d", *t.TolerationSeconds))
		}
		items[i] = "{" + strings.Join(fields, ", ") + "}"
	}
	return "[" + strings.Join(items, ", ") + "]"
}

var (
	plainWord = regexp.MustCompile(`^[A-Za-z][-A-Za-z0-9_./]*$`)
	keyword   = regexp.MustCompile(`^(?i:y|n|yes|no|on|off|true|false|null)$`)
)

// Scalar quotes a text unless YAML 1.1 and 1.2 both read it as that string.
func Scalar(text string) string {
	if plainWord.MatchString(text) && !keyword.MatchString(text) {
		return text
	}
	return strconv.Quote(text)
}
