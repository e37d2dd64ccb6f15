# A plain pool: the chart's values with no object around them, so it can name its OS.
name: prod-edge
cluster: prod
os: kairos
minReplicas: 1
maxReplicas: 3
instanceType: u1.large
labels:
  node-restriction.kubernetes.io/site: ams
taints:
  - key: example.com/edge
    effect: PreferNoSchedule
