apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: GenericCluster
metadata: {name: c1}
spec: {}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: GenericControlPlane
metadata: {name: c1}
spec: {version: v1.33.2}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: c1}
spec:
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: GenericCluster, name: c1}
  controlPlaneRef: {apiGroup: controlplane.cluster.x-k8s.io, kind: GenericControlPlane, name: c1}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: GenericMachineTemplate
metadata: {name: a}
spec: {template: {spec: {size: small}}}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata: {name: a}
spec: {template: {spec: {joinConfiguration: {nodeRegistration: {kubeletExtraArgs: [{name: node-labels, value: pool=a}]}}}}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: {name: md}
spec:
  clusterName: c1
  replicas: 1
  selector: {matchLabels: {pool: a}}
  template:
    metadata: {labels: {pool: a}}
    spec:
      clusterName: c1
      version: v1.33.1
      bootstrap:
        configRef: {apiGroup: bootstrap.cluster.x-k8s.io, kind: KubeadmConfigTemplate, name: a}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: GenericMachineTemplate, name: a}
