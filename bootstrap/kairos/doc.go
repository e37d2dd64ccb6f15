// Package kairos writes a pool's labels and taints as kubeadm's join configuration,
// for Kairos nodes that Cluster API's kubeadm provider or Kairos's own
// provider-kubeadm bootstraps. Kairos's k3s and k0s flavours are not covered.
//
//   - [Backend.Render] returns a fragment in one of three formats; see [Format].
//   - [Backend.Merge] adds them to a whole config in that format.
//   - [MergeV1Beta1] and [MergeV1Beta2] do the same for a typed KubeadmConfigSpec.
//
// Labels go in the kubelet's node-labels argument, and taints in
// nodeRegistration.taints.
//
// Merge leaves one node-labels argument: the base's items in their order, then the pool's,
// sorted. It adds a missing #cloud-config line.
//
// # What Merge refuses
//
// A base with:
//
//   - broken YAML, a repeated key, or an edited field in the wrong case: parsers disagree on those;
//   - an invalid or repeated taint, or one with the key and effect of the pool's and another value: the node never registers;
//   - a node-labels item that the kubelet refuses, such as a role; items with "{{" or "$" are not checked;
//   - two node-labels arguments that disagree: kubeadm and provider-kubeadm pick different ones;
//   - kubeletExtraArgs of the other shape: the CRD refuses it, and provider-kubeadm silently drops it;
//   - an external cloud provider, if the pool has its uninitialized taint: the kubelet adds that again;
//   - in a Cluster API format, a top-level field that a KubeadmConfigSpec lacks: it is some other document;
//   - in a cloud-config, no full kubernetesVersion or a role other than worker: no worker would join.
//
// If the pool has taints, also a base with:
//
//   - a register-with-taints argument, which would replace them;
//   - kubeletConfiguration.registerWithTaints in a cloud-config, which they would replace;
//   - register-node set to false: the kubelet creates no Node;
//   - a controlPlane join that lists no taints: it would lose kubeadm's control-plane taint.
package kairos
