package baseconfig

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nodekit/nodekit/internal/kubelet"
	"github.com/nodekit/nodekit/internal/rules"
)

// Arg is an extra argument that the base gives the kubelet.
type Arg struct {
	Name, Value string
	Place       Place
}

// Is reports whether the argument sets a flag.
func (a Arg) Is(flag string) bool { return kubelet.FlagName(a.Name) == flag }

// CheckArgs refuses the arguments with which the pool's taints would not reach the Node.
// list is the field to which the error tells the user to move the base's taints.
func CheckArgs(args []Arg, pool []corev1.Taint, list string) error {
	if len(pool) == 0 {
		return nil
	}
	uninitialized := &corev1.Taint{Key: "node.cloudprovider.kubernetes.io/uninitialized", Effect: corev1.TaintEffectNoSchedule}
	hasUninitialized := slices.ContainsFunc(pool, func(t corev1.Taint) bool { return t.MatchTaint(uninitialized) })
	for _, arg := range args {
		switch on, err := strconv.ParseBool(arg.Value); {
		case arg.Is(kubelet.RegisterWithTaints):
			return arg.Place.Errorf("move its taints to "+list,
				"the register-with-taints argument replaces %s, so the pool's taints would be lost", list)
		case arg.Is(kubelet.RegisterNode) && err == nil && !on:
			return arg.Place.Errorf("remove it",
				"with register-node off the kubelet does not create its Node, so the pool's taints would be lost")
		case arg.Is("cloud-provider") && arg.Value == "external" && hasUninitialized:
			return arg.Place.Errorf("remove the taint from the pool",
				"with this argument the kubelet adds %s a second time, so the node would never register", uninitialized.Key)
		}
	}
	return nil
}

// Label is one item of a node-labels argument.
type Label = kubelet.Pair

// Labels reads the value of a node-labels argument as the kubelet does: spaces are
// trimmed, "=" is optional, and the last value of a key wins. It refuses a label
// with which the kubelet would not start.
func (a Arg) Labels() ([]Label, error) {
	read := kubelet.Pairs(a.Value, "=")
	for i, label := range read {
		switch {
		case isTemplate(label.Text):
		case !ValidLabel(label.Key, label.Value):
			return nil, a.Place.Errorf("correct or remove it",
				"Kubernetes rejects label %d of node-labels, so the kubelet would not start", i+1)
		case !rules.KubeletAccepts(label.Key):
			return nil, a.Place.Errorf(MoveToPool, "node-labels has %s, with which the kubelet would not start", label.Key)
		}
	}
	return read, nil
}

// MoveToPool is the fix for a label of the base that a node may not set on itself.
const MoveToPool = "remove it from the base; the pool's roles and node-restriction.kubernetes.io labels reach the Node through Cluster API"

// ValidLabel reports whether Kubernetes accepts a label.
func ValidLabel(key, value string) bool {
	return len(validation.IsQualifiedName(key)) == 0 && len(validation.IsValidLabelValue(value)) == 0
}

// isTemplate reports whether text is filled in at boot, and so cannot be validated here.
func isTemplate(text string) bool {
	return strings.Contains(text, "{{") || strings.Contains(text, "}}") || strings.Contains(text, "$")
}
