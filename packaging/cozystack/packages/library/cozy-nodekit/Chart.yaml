apiVersion: v2
name: cozy-nodekit
description: Checks and lays out a worker pool's roles, labels and taints
type: library
version: 0.0.0
