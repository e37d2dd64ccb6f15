csinode-syncer:
  # Build nodekit's Dockerfile and pin the result: REPOSITORY:TAG@sha256:DIGEST.
  image: ""
  # Each installation sets these two in its Package.
  clusterID: ""
  binding: ""
  physicalKubeconfig:
    secretName: physical-kubeconfig
