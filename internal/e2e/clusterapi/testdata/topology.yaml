apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: GenericClusterTemplate
metadata: {name: std}
spec: {template: {spec: {region: none}}}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: GenericControlPlaneTemplate
metadata: {name: std}
spec: {template: {spec: {flavour: plain}}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: GenericMachineTemplate
metadata: {name: general}
spec: {template: {spec: {size: small, image: one}}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: GenericMachineTemplate
metadata: {name: gpu}
spec: {template: {spec: {size: small, image: one}}}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata: {name: std}
spec: {template: {spec: {joinConfiguration: {nodeRegistration: {kubeletExtraArgs: [{name: node-labels, value: pool=a}]}}}}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata: {name: std}
spec:
  infrastructure: {templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: GenericClusterTemplate, name: std}}
  controlPlane: {templateRef: {apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: GenericControlPlaneTemplate, name: std}}
  workers:
    machineDeployments:
    - class: general
      bootstrap: {templateRef: {apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: KubeadmConfigTemplate, name: std}}
      infrastructure: {templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: GenericMachineTemplate, name: general}}
    - class: gpu
      bootstrap: {templateRef: {apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: KubeadmConfigTemplate, name: std}}
      infrastructure: {templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: GenericMachineTemplate, name: gpu}}
  variables:
  - {name: size, required: false, schema: {openAPIV3Schema: {type: string, default: small, enum: [small, medium, large]}}}
  - {name: spot, required: false, schema: {openAPIV3Schema: {type: boolean, default: false}}}
  - name: node
    required: false
    schema: {openAPIV3Schema: {type: object, default: {}, properties: {labels: {type: string, default: pool=a}, note: {type: string}}}}
  - {name: unused, required: false, schema: {openAPIV3Schema: {type: string, default: x}}}
  patches:
  - name: size
    definitions:
    - selector: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: GenericMachineTemplate, matchResources: {machineDeploymentClass: {names: ["*"]}}}
      jsonPatches: [{op: add, path: /spec/template/spec/size, valueFrom: {variable: size}}]
  - name: spot
    enabledIf: '{{ .spot }}'
    definitions:
    - selector: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: GenericMachineTemplate, matchResources: {machineDeploymentClass: {names: [gpu]}}}
      jsonPatches: [{op: add, path: /spec/template/spec/spot, value: true}]
  - name: labels
    definitions:
    - selector: {apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: KubeadmConfigTemplate, matchResources: {machineDeploymentClass: {names: [gpu]}}}
      jsonPatches:
      - op: add
        path: /spec/template/spec/joinConfiguration/nodeRegistration/kubeletExtraArgs
        valueFrom: {template: '[{name: node-labels, value: {{ .node.labels | quote }} }]'}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: c1}
spec:
  topology:
    classRef: {name: std}
    version: v1.33.1
    workers:
      machineDeployments:
      - {class: general, name: general, replicas: 1}
      - {class: gpu, name: gpu, replicas: 1}
