# w2-0 fits only once w2-1 has raised the least count on a host to one.
pools:
- {name: p0, labels: {topology.kubernetes.io/zone: "c"}, allocatable: {cpu: "1", pods: "110"}, growth: 2}
pending:
- {metadata: {name: w0-0, namespace: green, labels: {app: "y"}}, spec: {containers: [{name: main, image: app, resources: {requests: {cpu: "500m"}}}], affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: {}, topologyKey: kubernetes.io/hostname}]}}}}
- {metadata: {name: w0-1, namespace: green, labels: {app: "y"}}, spec: {containers: [{name: main, image: app, resources: {requests: {cpu: "500m"}}}], affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: {}, topologyKey: kubernetes.io/hostname}]}}, topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: "y"}}}]}}
- {metadata: {name: w2-0, namespace: green}, spec: {containers: [{name: main, image: app}], topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchExpressions: [{key: app, operator: NotIn, values: [x]}]}}]}}
- {metadata: {name: w2-1, namespace: green}, spec: {containers: [{name: main, image: app}], topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule}]}}
