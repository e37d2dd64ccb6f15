apiVersion: v2
name: nodekit
description: Checks a worker pool's roles, labels and taints, and lays them out for Cluster API, the autoscaler, Talos and kubeadm
type: library
version: 0.1.0
home: https://github.com/nodekit/nodekit
