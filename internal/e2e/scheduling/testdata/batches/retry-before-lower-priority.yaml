# w0-0 fits only beside w0-1, and must get that slot before the pods of lower priority.
pools:
- {name: p1, allocatable: {cpu: "1", pods: "110"}, spare: 1}
- {name: p3, labels: {topology.kubernetes.io/zone: "a"}, allocatable: {cpu: "1", pods: "3"}, growth: -1}
daemons:
- {metadata: {name: daemon-0, namespace: red}, spec: {containers: [{name: main, image: app}]}}
pending:
- {metadata: {name: w0-0, namespace: red, labels: {app: "y"}}, spec: {containers: [{name: main, image: app}], priorityClassName: highest, topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchExpressions: [{key: app, operator: NotIn, values: ["y"]}]}, minDomains: 4}, {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchExpressions: [{key: app, operator: Exists}]}}]}}
- {metadata: {name: w0-1, namespace: red, labels: {app: "y"}}, spec: {containers: [{name: main, image: app}], priorityClassName: highest, topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule}, {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule}]}}
- {metadata: {name: w1-0, namespace: red}, spec: {containers: [{name: main, image: app, resources: {requests: {cpu: "250m"}}}]}}
- {metadata: {name: w1-1, namespace: green}, spec: {containers: [{name: main, image: app, resources: {requests: {cpu: "250m"}}}]}}
- {metadata: {name: w1-2, namespace: red}, spec: {containers: [{name: main, image: app, resources: {requests: {cpu: "250m"}}}]}}
- {metadata: {name: w1-3, namespace: red}, spec: {containers: [{name: main, image: app, resources: {requests: {cpu: "250m"}}}]}}
- {metadata: {name: w3-0, namespace: red}, spec: {containers: [{name: main, image: app, resources: {requests: {cpu: "100m"}}}]}}
