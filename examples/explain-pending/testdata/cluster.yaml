apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: v1
kind: Namespace
metadata: {name: data, labels: {tier: storage}}
---
apiVersion: v1
kind: Node
metadata: {name: general, labels: {kubernetes.io/hostname: general}}
status: {allocatable: {cpu: 4, memory: 8Gi, pods: 110}}
---
apiVersion: v1
kind: Node
metadata: {name: gpu, labels: {kubernetes.io/hostname: gpu}}
spec: {taints: [{key: dedicated, value: gpu, effect: NoSchedule}]}
status: {allocatable: {cpu: 16, memory: 64Gi, pods: 110}}
---
apiVersion: v1
kind: Node
metadata: {name: spot, labels: {kubernetes.io/hostname: spot}}
spec: {taints: [{key: spot, effect: PreferNoSchedule}]}
status: {allocatable: {cpu: 2, memory: 8Gi, pods: 110}}
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: spot}
spec: {drivers: [{name: disk.example.com, nodeID: spot, allocatable: {count: 0}}]}
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: general}
spec: {drivers: [{name: disk.example.com, nodeID: general}]}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: disk}
provisioner: disk.example.com
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: cache, namespace: shop}
spec: {storageClassName: disk, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: Pod
metadata: {name: database, namespace: data, labels: {app: database}}
spec:
  nodeName: general
  containers: [{name: main, image: example.invalid/app, resources: {requests: {cpu: 3500m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: report, namespace: data}
spec:
  containers: [{name: main, image: example.invalid/app, resources: {limits: {cpu: 3}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: cache, namespace: shop}
spec:
  containers: [{name: main, image: example.invalid/app}]
  volumes: [{name: cache, persistentVolumeClaim: {claimName: cache}}]
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
      - topologyKey: kubernetes.io/hostname
        labelSelector: {matchLabels: {app: database}}
        namespaceSelector: {matchLabels: {tier: storage}}
---
apiVersion: v1
kind: Pod
metadata: {name: web, namespace: shop}
spec:
  schedulingGates: [{name: example.com/quota}]
  containers: [{name: main, image: example.invalid/app, resources: {requests: {cpu: 1}}}]
