package talos

import (
	"maps"
	"slices"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/config/machine"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/internal/baseconfig"
	"github.com/nodekit/nodekit/internal/rules"
)

const taintsField = "machine.kubelet.extraConfig.registerWithTaints"

// checkNewerDocuments refuses the documents of Talos 1.14 that exclude the fields
// which Merge would write.
func checkNewerDocuments(file *baseconfig.File, labels map[string]string, taints []corev1.Taint) error {
	const fix = "move the document's settings to the machine section, which Talos 1.14 still reads"
	for _, document := range file.Documents {
		switch kind := document.Get("kind"); kind.Scalar() {
		case "KubeletConfig":
			if len(taints) > 0 {
				return kind.Errorf(fix, "Talos 1.14 refuses a KubeletConfig document beside machine.kubelet, where the pool's taints go")
			}
		case "KubeNodeConfig":
			if len(labels) > 0 {
				return kind.Errorf(fix, "Talos 1.14 refuses a KubeNodeConfig document beside machine.nodeLabels, where the pool's labels go")
			}
			for _, taint := range taints {
				if theirs := document.Get("taints", taint.Key); theirs.Node != nil {
					return theirs.Errorf("remove it from the base or from the pool", "this KubeNodeConfig taint has the key of one of the pool's, and Talos 1.14 would register only the pool's")
				}
			}
		}
	}
	return nil
}

// check refuses the settings with which the labels and taints would not reach the Node.
func (c *machineConfig) check(labels map[string]string, taints []corev1.Taint) error {
	if err := c.checkKubelet(labels, taints); err != nil {
		return err
	}
	if kind, err := machine.ParseType(c.decoded.MachineType); err == nil && kind.IsControlPlane() {
		return c.checkControlPlaneTaints(taints)
	}
	// Talos sets labels and taints in one update, with the worker's own credentials.
	if len(c.decoded.MachineNodeTaints) > 0 {
		return c.machine.Get("nodeTaints").Errorf("move them to the pool's taints, or to "+taintsField,
			"NodeRestriction forbids a worker to set these taints, and the node then gets none of its labels either")
	}
	for key, entry := range c.machine.Get("nodeLabels").Entries() {
		_, ours := labels[key]
		switch {
		case ours:
		case !baseconfig.ValidLabel(key, c.decoded.MachineNodeLabels[key]):
			return entry.Errorf("correct or remove it", "Kubernetes rejects this label")
		case len(labels) > 0 && !rules.KubeletAccepts(key):
			return entry.Errorf(baseconfig.MoveToPool, "NodeRestriction forbids a worker to set %s, and the node then gets none of its labels", key)
		}
	}
	return nil
}

func (c *machineConfig) checkKubelet(labels map[string]string, taints []corev1.Taint) error {
	kubelet, typed := c.decoded.MachineKubelet, c.machine.Get("kubelet")
	if kubelet == nil {
		return nil
	}
	if skip := kubelet.KubeletSkipNodeRegistration; skip != nil && *skip {
		return typed.Get("skipNodeRegistration").Errorf("remove it", "this machine has no Node to carry the pool's labels and taints")
	}
	if register, set := kubelet.KubeletExtraConfig.Object["registerNode"].(bool); set && !register && len(taints) > 0 {
		return typed.Get("extraConfig", "registerNode").Errorf("remove it", "the kubelet does not create its Node, so the pool's taints would be lost")
	}
	var args []baseconfig.Arg
	values := kubelet.KubeletExtraArgs.ToMap()
	for name, entry := range typed.Get("extraArgs").Entries() {
		for _, value := range values[name] {
			args = append(args, baseconfig.Arg{Name: name, Value: value, Place: entry.Place})
		}
		if len(values[name]) == 0 {
			args = append(args, baseconfig.Arg{Name: name, Place: entry.Place})
		}
	}
	if err := baseconfig.CheckArgs(args, taints, taintsField); err != nil {
		return err
	}
	return checkLabelArgs(args, labels)
}

// checkLabelArgs relies on the order of events: the kubelet registers with its
// flag's labels, and Talos then leaves alone a label that it did not set.
func checkLabelArgs(args []baseconfig.Arg, labels map[string]string) error {
	conflicts := map[string]baseconfig.Place{}
	for _, arg := range args {
		if !arg.Is(baseconfig.NodeLabels) {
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

// checkControlPlaneTaints compares machine.nodeTaints, which work on a control
// plane, with the pool's. An entry is "value:Effect" or "Effect".
func (c *machineConfig) checkControlPlaneTaints(taints []corev1.Taint) error {
	for _, taint := range taints {
		value, effect, hasValue := strings.Cut(c.decoded.MachineNodeTaints[taint.Key], ":")
		if !hasValue {
			value, effect = "", value
		}
		if effect == string(taint.Effect) && value != taint.Value {
			return baseconfig.TaintConflict(c.machine.Get("nodeTaints", taint.Key).Place, taint)
		}
	}
	return nil
}
