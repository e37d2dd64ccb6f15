package kairos

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	bootstrapv1beta1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta1" //nolint:staticcheck // Cluster API still serves it
	bootstrapv1beta2 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/internal/baseconfig"
	"github.com/nodekit/nodekit/internal/kubelet"
)

// MergeV1Beta1 is [Backend.Merge] for a typed spec. The result shares no memory with base.
func MergeV1Beta1(base bootstrapv1beta1.KubeadmConfigSpec, r bootstrap.Registration) (bootstrapv1beta1.KubeadmConfigSpec, error) {
	spec := *base.DeepCopy()
	if r.IsEmpty() {
		return spec, nil
	}
	spec.JoinConfiguration = cmp.Or(spec.JoinConfiguration, &bootstrapv1beta1.JoinConfiguration{})
	node := &spec.JoinConfiguration.NodeRegistration
	j := typedJoinConfig(FormatCAPIV1Beta1, node.Taints, spec.JoinConfiguration.ControlPlane != nil && node.Taints == nil)
	for _, name := range slices.Sorted(maps.Keys(node.KubeletExtraArgs)) {
		j.args = append(j.args, baseconfig.Arg{Name: name, Value: node.KubeletExtraArgs[name], Place: j.argsAt.Child(name)})
	}
	edit, err := j.plan(r)
	if err != nil {
		return bootstrapv1beta1.KubeadmConfigSpec{}, baseconfig.AsMergeError(err)
	}
	if edit.nodeLabels != "" {
		if node.KubeletExtraArgs == nil {
			node.KubeletExtraArgs = map[string]string{}
		}
		maps.DeleteFunc(node.KubeletExtraArgs, func(name, _ string) bool { return isNodeLabels(name) })
		node.KubeletExtraArgs[kubelet.NodeLabels] = edit.nodeLabels
	}
	node.Taints = append(node.Taints, edit.addTaints...)
	return spec, nil
}

// MergeV1Beta2 is [Backend.Merge] for a typed spec. The result shares no memory with base.
func MergeV1Beta2(base bootstrapv1beta2.KubeadmConfigSpec, r bootstrap.Registration) (bootstrapv1beta2.KubeadmConfigSpec, error) {
	spec := *base.DeepCopy()
	if r.IsEmpty() {
		return spec, nil
	}
	node := &spec.JoinConfiguration.NodeRegistration
	var taints []corev1.Taint
	if node.Taints != nil {
		taints = *node.Taints
	}
	j := typedJoinConfig(FormatCAPIV1Beta2, taints, spec.JoinConfiguration.ControlPlane != nil && node.Taints == nil)
	for i, arg := range node.KubeletExtraArgs {
		j.args = append(j.args, baseconfig.Arg{Name: arg.Name, Value: *cmp.Or(arg.Value, new("")), Place: j.argsAt.Index(i)})
	}
	edit, err := j.plan(r)
	if err != nil {
		return bootstrapv1beta2.KubeadmConfigSpec{}, baseconfig.AsMergeError(err)
	}
	if edit.nodeLabels != "" {
		node.KubeletExtraArgs = replaceFirst(node.KubeletExtraArgs,
			func(arg bootstrapv1beta2.Arg) bool { return isNodeLabels(arg.Name) },
			bootstrapv1beta2.Arg{Name: kubelet.NodeLabels, Value: &edit.nodeLabels})
	}
	if len(edit.addTaints) > 0 {
		node.Taints = new(append(taints, edit.addTaints...))
	}
	return spec, nil
}

func typedJoinConfig(format Format, taints []corev1.Taint, defaultTaint bool) joinConfig {
	node := baseconfig.Place{Field: nodeRegistrationField}
	j := joinConfig{format: format, defaultTaint: defaultTaint, argsAt: node.Child("kubeletExtraArgs"), taintsAt: node.Child("taints")}
	for i, taint := range taints {
		j.taints = append(j.taints, baseconfig.Taint{Taint: taint, Place: j.taintsAt.Index(i)})
	}
	return j
}
