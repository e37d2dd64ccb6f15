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
package kairos
