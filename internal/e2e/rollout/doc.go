// Package rollout compares the rollouts that plan simulates with real ones. It runs Cluster API's
// controllers, kube-scheduler and kube-controller-manager, with a stand-in for the kubelet.
package rollout
