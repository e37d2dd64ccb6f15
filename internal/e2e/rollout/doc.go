// Package rollout holds plan's rehearsal against real rollouts: Cluster API's controllers,
// kube-scheduler and kube-controller-manager, with a stand-in for the kubelet.
package rollout
