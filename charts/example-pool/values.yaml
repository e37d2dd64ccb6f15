# The Cluster API cluster that the pool joins. The release's name is the pool's.
cluster: demo
version: v1.34.3
# talos or kairos.
os: talos

minReplicas: 0
maxReplicas: 10
# resources, with both cpu (whole cores) and memory, beats instanceType. The
# autoscaler needs it to grow the pool from zero: this chart looks up no sizes.
instanceType: u1.medium
resources: {}
# Host devices, as in [{name: nvidia.com/AD102GL_L40S}].
gpus: []

roles: []
# Quote every value, as in {example.com/cache: "on"}.
labels: {}
# As in [{key: dedicated, value: "ml", effect: NoSchedule}].
taints: []

# The policy's options: syncLabels, allowKeys and reserveKeys. They are the
# platform's to set. In Cozystack only _cluster reaches a tenant's chart, so the
# chart reads _cluster.nodekit first.
_policy: {}
