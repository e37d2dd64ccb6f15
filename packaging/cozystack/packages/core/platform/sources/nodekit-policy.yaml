---
apiVersion: cozystack.io/v1alpha1
kind: PackageSource
metadata:
  name: cozystack.nodekit-policy
spec:
  sourceRef:
    kind: OCIRepository
    name: cozystack-packages
    namespace: cozy-system
    path: /
  variants:
    - name: default
      components:
        - name: nodekit-policy
          path: system/nodekit-policy
          install:
            namespace: cozy-system
            releaseName: nodekit-policy
