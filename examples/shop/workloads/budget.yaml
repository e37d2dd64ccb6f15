# Percentages round up, so this needs all three replicas.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: postgres, namespace: shop}
spec:
  minAvailable: 75%
  selector:
    matchLabels: {app: postgres}
