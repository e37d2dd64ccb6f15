apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: postgres, namespace: shop}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: postgres}
