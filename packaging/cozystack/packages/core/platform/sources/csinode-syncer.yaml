---
apiVersion: cozystack.io/v1alpha1
kind: PackageSource
metadata:
  name: cozystack.csinode-syncer
spec:
  sourceRef:
    kind: OCIRepository
    name: cozystack-packages
    namespace: cozy-system
    path: /
  variants:
    - name: default
      dependsOn:
        - cozystack.networking
      components:
        - name: csinode-syncer
          path: system/csinode-syncer
          install:
            namespace: cozy-csinode-syncer
            releaseName: csinode-syncer
