# This tolerates no taint.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: log-agent, namespace: shop}
spec:
  selector:
    matchLabels: {app: log-agent}
  template:
    metadata:
      labels: {app: log-agent}
    spec:
      containers:
        - name: agent
          image: example.com/log-agent:3
          resources:
            requests: {cpu: 50m, memory: 128Mi}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: postgres, namespace: shop}
spec:
  replicas: 3
  selector:
    matchLabels: {app: postgres}
  template:
    metadata:
      labels: {app: postgres}
    spec:
      nodeSelector: {node-role.kubernetes.io/db: ""}
      tolerations:
        - {key: db, operator: Exists, effect: NoSchedule}
      containers:
        - name: postgres
          image: example.com/postgres:17
          resources:
            requests: {cpu: "3", memory: 20Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replicas: 6
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      nodeSelector: {node-role.kubernetes.io/web: ""}
      containers:
        - name: web
          image: example.com/web:12
          resources:
            requests: {cpu: "1", memory: 2Gi}
