// Package backendtest holds what the tests of the OS backends share. Its readers
// use the decoders of each config's real consumer, and none of the backends' code.
package backendtest

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/config/configloader"
	corev1 "k8s.io/api/core/v1"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	bootstrapv1beta1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta1" //nolint:staticcheck // Cluster API still serves it
	bootstrapv1beta2 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
)

// Reader returns the labels and taints with which a config makes a node register.
type Reader func(config []byte) (map[string]string, []corev1.Taint, error)

// ReadTalos reads a machine config as Talos and then its kubelet do.
func ReadTalos(config []byte) (map[string]string, []corev1.Taint, error) {
	provider, err := configloader.NewFromBytes(config)
	if err != nil {
		return nil, nil, err
	}
	if len(provider.Machine().NodeTaints()) > 0 && !provider.Machine().Type().IsControlPlane() {
		return nil, nil, errors.New("a worker has machine.nodeTaints")
	}
	text, err := json.Marshal(provider.Machine().Kubelet().ExtraConfig()["registerWithTaints"])
	if err != nil {
		return nil, nil, err
	}
	var taints []corev1.Taint
	err = decodeJSON(text, &taints)
	return provider.Machine().NodeLabels(), taints, err
}

// Decode reads YAML as kubectl does, by version 1.1, and then as strictly as an API server.
func Decode(text []byte, into any) error {
	text, err := yaml.YAMLToJSON(text)
	if err != nil {
		return err
	}
	return decodeJSON(text, into)
}

func decodeJSON(text []byte, into any) error {
	strict, err := strictjson.UnmarshalStrict(text, into)
	return errors.Join(append(strict, err)...)
}

// ReadV1Beta1 reads a v1beta1 KubeadmConfigSpec.
func ReadV1Beta1(config []byte) (map[string]string, []corev1.Taint, error) {
	var spec bootstrapv1beta1.KubeadmConfigSpec
	if err := Decode(config, &spec); err != nil || spec.JoinConfiguration == nil {
		return nil, nil, err
	}
	node := spec.JoinConfiguration.NodeRegistration
	return SplitLabels(node.KubeletExtraArgs["node-labels"]), node.Taints, nil
}

// ReadV1Beta2 reads a v1beta2 KubeadmConfigSpec.
func ReadV1Beta2(config []byte) (labels map[string]string, taints []corev1.Taint, err error) {
	var spec bootstrapv1beta2.KubeadmConfigSpec
	if err := Decode(config, &spec); err != nil {
		return nil, nil, err
	}
	node := spec.JoinConfiguration.NodeRegistration
	for _, arg := range node.KubeletExtraArgs {
		if arg.Name == "node-labels" && labels != nil {
			return nil, nil, errors.New("node-labels is repeated")
		} else if arg.Name == "node-labels" && arg.Value != nil {
			labels = SplitLabels(*arg.Value)
		}
	}
	if node.Taints != nil {
		taints = *node.Taints
	}
	return labels, taints, nil
}

// CloudConfigJoin returns the join configuration in a cloud-config, and the
// Kubernetes version beside it.
func CloudConfigJoin(config []byte) (join json.RawMessage, version string, err error) {
	var outer struct{ Cluster struct{ Config string } }
	if err := yaml.Unmarshal(config, &outer); err != nil {
		return nil, "", err
	}
	text, err := yaml.YAMLToJSON([]byte(outer.Cluster.Config))
	if err != nil {
		return nil, "", err
	}
	var inner struct {
		ClusterConfiguration struct{ KubernetesVersion string }
		JoinConfiguration    json.RawMessage
	}
	err = json.Unmarshal(text, &inner)
	return inner.JoinConfiguration, inner.ClusterConfiguration.KubernetesVersion, err
}

// ReadCloudConfig reads a config for provider-kubeadm.
func ReadCloudConfig(config []byte) (map[string]string, []corev1.Taint, error) {
	join, version, err := CloudConfigJoin(config)
	if err != nil || join == nil {
		return nil, nil, err
	}
	spec := fmt.Appendf(nil, `{"joinConfiguration": %s}`, join)
	if parsed, err := utilversion.ParseSemantic(version); err == nil && parsed.LessThan(utilversion.MustParseSemantic("1.31.0")) {
		return ReadV1Beta1(spec)
	}
	return ReadV1Beta2(spec)
}

// SplitLabels reads the value of the kubelet's node-labels flag.
func SplitLabels(flag string) map[string]string {
	labels := map[string]string{}
	for item := range strings.SplitSeq(flag, ",") {
		if key, value, _ := strings.Cut(item, "="); item != "" {
			labels[strings.TrimSpace(key)] = strings.TrimSpace(value)
		}
	}
	return labels
}
