# Stand-ins for what Cozystack's own API server serves. Like it, they check nothing
# in a spec.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: kubernetesnodeses.apps.cozystack.io
spec:
  group: apps.cozystack.io
  names: {kind: KubernetesNodes, plural: kubernetesnodeses}
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: kuberneteses.apps.cozystack.io
spec:
  group: apps.cozystack.io
  names: {kind: Kubernetes, plural: kuberneteses}
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
