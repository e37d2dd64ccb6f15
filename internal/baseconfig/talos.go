package baseconfig

// The documents that take over the node's and the kubelet's settings in Talos 1.14.
const (
	KubeNodeConfig = "KubeNodeConfig"
	KubeletConfig  = "KubeletConfig"
)

// ReplacedByTalosDocument returns the v1alpha1 fields that Talos refuses beside a document
// of that kind, even if they are empty.
func ReplacedByTalosDocument(kind string) [][]string {
	if kind == KubeletConfig {
		return [][]string{{"machine", "kubelet"}}
	}
	return [][]string{
		{"machine", "nodeLabels"}, {"machine", "nodeAnnotations"}, {"machine", "nodeTaints"},
		{"machine", "kubelet", "skipNodeRegistration"}, {"machine", "kubelet", "registerWithFQDN"}, {"machine", "kubelet", "nodeIP"},
		{"cluster", "allowSchedulingOnControlPlanes"}, {"cluster", "allowSchedulingOnMasters"},
	}
}
