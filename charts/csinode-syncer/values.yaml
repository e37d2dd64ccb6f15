# Which cluster this release is for.
#   virtual:  the syncer, with the permissions that it needs there.
#   physical: only a ServiceAccount that may read CSINodes. No other value is used.
cluster: virtual

# Required. No image is published: build the repository's Dockerfile and name the result.
image: ""
imagePullSecrets: []

# Required. The values of the virtual Nodes' labels kubeocean.io/physical-cluster-id
# and kubeocean.io/cluster-binding.
clusterID: ""
binding: ""

# A Secret in the release's namespace with the physical cluster's kubeconfig. Its
# other keys are mounted beside it, for a tokenFile or a certificate.
physicalKubeconfig:
  # Required.
  secretName: ""
  key: kubeconfig

workers: 1
resync: 300s
# Keep mirrors when more virtual Nodes than this lack a source. 0 is the default
# rule: half of them.
maxMissingSources: 0
allowMassDelete: false
logLevel: info

replicas: 1
# Always on with more than one replica.
leaderElection: false

metrics:
  enabled: false
  port: 8080

resources:
  requests:
    cpu: 10m
    memory: 64Mi
  limits:
    memory: 256Mi

podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
