apiVersion: v2
name: example-pool
description: A worker pool shaped like Cozystack's, to show the nodekit library chart in use
type: application
version: 0.1.0
home: https://github.com/nodekit/nodekit
dependencies:
  # charts/nodekit is a symbolic link. Where it is missing, as in a Go module zip,
  # "helm dependency update" copies the library in, and needs no network.
  - name: nodekit
    version: ">=0.0.0-0"
    repository: file://../nodekit
