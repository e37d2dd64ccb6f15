metadata:
  annotations:
    kubeocean.io/last-sync-time: "2026-03-01T12:00:00Z"
    kubeocean.io/physical-cluster-name: binding-1
    kubeocean.io/physical-csinode-uid: source-uid
    kubeocean.io/physical-node-name: worker-1
    nodekit.github.io/nodekit-copied-annotations: storage.alpha.kubernetes.io/migrated-plugins
    nodekit.github.io/nodekit-copied-labels: example.com/tier,rack
    storage.alpha.kubernetes.io/migrated-plugins: kubernetes.io/aws-ebs
  labels:
    example.com/tier: gold
    kubeocean.io/cluster-binding: binding-1
    kubeocean.io/managed-by: kubeocean
    kubeocean.io/physical-cluster-id: c1
    kubeocean.io/physical-node-name: worker-1
    rack: r1
  name: vnode-c1-worker-1
spec:
  drivers:
  - allocatable:
      count: 64
    name: disk.example
    nodeID: i-1
    topologyKeys:
    - example.com/region
    - example.com/zone
  - name: nfs.example
    nodeID: worker-1
    topologyKeys: null
