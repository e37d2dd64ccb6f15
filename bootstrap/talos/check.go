package talos

import (
	"maps"
	"slices"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/config/machine"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/internal/baseconfig"
	"github.com/nodekit/nodekit/internal/kubelet"
	"github.com/nodekit/nodekit/internal/rules"
)

// check refuses the settings with which the labels and taints would not reach the Node.
func (c *machineConfig) check(labels map[string]string, taints []corev1.Taint) error {
	if err := c.checkKubelet(labels, taints); err != nil {
		return err
	}
	if err := c.checkNodeTaints(taints); err != nil {
		return err
	}
	if kind, err := machine.ParseType(c.decoded.MachineType); err == nil && kind.IsControlPlane() {
		return nil
	}
	// Talos sets labels and taints in one update, with the worker's own credentials.
	if !c.registersNodeTaints() {
		return c.nodeTaints.get().Errorf("move them to the pool's taints, or to "+c.kubeletConfig.get(registerWithTaints).Field,
			"NodeRestriction forbids a worker to set these taints, and the node then gets none of its labels either")
	}
	for key, entry := range c.labels.get().Entries() {
		_, ours := labels[key]
		switch {
		case ours:
		case !baseconfig.ValidLabel(key, c.decoded.MachineNodeLabels[key]):
			return entry.Errorf("correct or remove it", "Kubernetes rejects this label")
		case len(labels) > 0 && !rules.KubeletAccepts(key):
			return entry.Errorf(baseconfig.MoveToPool,
				"NodeRestriction forbids a worker to set %s, and the node then gets none of its labels", key)
		}
	}
	return nil
}

func (c *machineConfig) checkKubelet(labels map[string]string, taints []corev1.Taint) error {
	config := c.decoded.MachineKubelet
	if config == nil {
		return nil
	}
	if skip := config.KubeletSkipNodeRegistration; skip != nil && *skip {
		return c.skipRegistration.get().Errorf("remove it", "this machine has no Node to carry the pool's labels and taints")
	}
	if register, set := config.KubeletExtraConfig.Object["registerNode"].(bool); set && !register && len(taints) > 0 {
		return c.kubeletConfig.get("registerNode").Errorf("remove it",
			"the kubelet does not create its Node, so the pool's taints would be lost")
	}
	args := c.args()
	if err := baseconfig.CheckArgs(args, taints, c.kubeletConfig.get(registerWithTaints).Field); err != nil {
		return err
	}
	return checkLabelArgs(args, labels)
}

func (c *machineConfig) args() []baseconfig.Arg {
	if c.decoded.MachineKubelet == nil {
		return nil
	}
	var args []baseconfig.Arg
	values := c.decoded.MachineKubelet.KubeletExtraArgs.ToMap()
	for name, entry := range c.kubeletArgs.get().Entries() {
		for _, value := range values[name] {
			args = append(args, baseconfig.Arg{Name: name, Value: value, Place: entry.Place})
		}
		if len(values[name]) == 0 {
			args = append(args, baseconfig.Arg{Name: name, Place: entry.Place})
		}
	}
	return args
}

// checkLabelArgs refuses a node-labels argument with another value for one of the pool's labels.
// The kubelet registers with that value, and Talos does not overwrite a label that it did not set.
func checkLabelArgs(args []baseconfig.Arg, labels map[string]string) error {
	conflicts := map[string]baseconfig.Place{}
	for _, arg := range args {
		if !arg.Is(kubelet.NodeLabels) {
			continue
		}
		theirs, err := arg.Labels()
		if err != nil {
			return err
		}
		for _, label := range theirs {
			delete(conflicts, label.Key)
			if value, ours := labels[label.Key]; ours && value != label.Value {
				conflicts[label.Key] = arg.Place
			}
		}
	}
	if len(conflicts) == 0 {
		return nil
	}
	key := slices.Min(slices.Collect(maps.Keys(conflicts)))
	return conflicts[key].Errorf("remove that label from the argument",
		"the node-labels argument gives %s another value than the pool does, and Talos would leave that one on the Node", key)
}

// registersNodeTaints reports whether the Node is created with all of the node's
// taints. Talos 1.14 passes them to the kubelet, unless an argument lists taints.
func (c *machineConfig) registersNodeTaints() bool {
	registered := c.since114
	var keys []string
	for _, arg := range c.args() {
		if arg.Is(kubelet.RegisterWithTaints) {
			registered = false
			for item := range strings.SplitSeq(arg.Value, ",") {
				keys = append(keys, item[:max(0, strings.IndexAny(item, "=:"))])
			}
		}
	}
	for key := range c.decoded.MachineNodeTaints {
		if !registered && (!c.since114 || !slices.Contains(keys, key)) {
			return false
		}
	}
	return true
}

// checkNodeTaints compares the node's taints with the pool's. An entry is
// "value:Effect" or "Effect".
func (c *machineConfig) checkNodeTaints(taints []corev1.Taint) error {
	for _, taint := range taints {
		entry, set := c.decoded.MachineNodeTaints[taint.Key]
		value, effect, hasValue := strings.Cut(entry, ":")
		if !hasValue {
			value, effect = "", value
		}
		theirs := corev1.Taint{Key: taint.Key, Value: value, Effect: corev1.TaintEffect(effect)}
		switch {
		case !set || slices.Contains(taints, theirs):
		case theirs.Effect == taint.Effect:
			return baseconfig.TaintConflict(c.nodeTaints.get(taint.Key).Place, taint)
		case c.since114:
			return c.nodeTaints.get(taint.Key).Errorf("remove it from the base or from the pool",
				"this taint has the key of one of the pool's, and Talos 1.14 would register only the pool's")
		}
	}
	return nil
}
