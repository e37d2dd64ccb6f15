apiVersion: v1
kind: ConfigMap
metadata:
  name: demo-batch
  labels:
    example.com/pool: ""
data:
  pool: |
    cluster: demo
    version: v1.34.3
    infrastructure:
      apiGroup: infrastructure.cluster.x-k8s.io
      kind: KubevirtMachineTemplate
      name: demo-large
    minReplicas: 0
    maxReplicas: 10
    roles: [batch]
    labels:
      node-restriction.kubernetes.io/team: "ml"
    taints: []
