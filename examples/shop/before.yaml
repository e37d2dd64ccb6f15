apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: {name: db, namespace: default}
spec:
  clusterName: shop
  replicas: 3
  selector:
    matchLabels: {pool: db}
  template:
    metadata:
      labels:
        pool: db
        node-role.kubernetes.io/db: ""
    spec:
      clusterName: shop
      version: v1.33.6
      bootstrap:
        configRef: {apiGroup: bootstrap.cluster.x-k8s.io, kind: KubeadmConfigTemplate, name: db}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSMachineTemplate, name: db}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata: {name: db, namespace: default}
spec:
  template:
    spec:
      joinConfiguration:
        nodeRegistration:
          kubeletExtraArgs:
            - {name: cloud-provider, value: external}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSMachineTemplate
metadata: {name: db, namespace: default}
spec:
  template:
    spec:
      instanceType: r6i.xlarge
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: {name: web, namespace: default}
spec:
  clusterName: shop
  replicas: 3
  selector:
    matchLabels: {pool: web}
  template:
    metadata:
      labels:
        pool: web
        node-role.kubernetes.io/web: ""
        node-restriction.kubernetes.io/tier: silver
    spec:
      clusterName: shop
      version: v1.33.6
      bootstrap:
        configRef: {apiGroup: bootstrap.cluster.x-k8s.io, kind: KubeadmConfigTemplate, name: web}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSMachineTemplate, name: web}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata: {name: web, namespace: default}
spec:
  template:
    spec:
      joinConfiguration:
        nodeRegistration:
          kubeletExtraArgs:
            - {name: cloud-provider, value: external}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSMachineTemplate
metadata: {name: web, namespace: default}
spec:
  template:
    spec:
      instanceType: m6i.xlarge
