# Every host has a daemon that w3-0's spread counts, so the least count is one and
# a clean node with two is within the skew. No soft taint is needed.
pools:
- {name: p1, taints: [{key: node.kubernetes.io/not-ready, effect: PreferNoSchedule}], allocatable: {pods: "110"}, spare: 2}
- {name: p2, labels: {topology.kubernetes.io/zone: "a"}, allocatable: {pods: "3"}, growth: 3}
daemons:
- {metadata: {name: daemon-0, namespace: red, labels: {app: x}}, spec: {containers: [{name: main, image: app}], affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: ["a"]}]}]}}}}}
- {metadata: {name: daemon-1, namespace: red, labels: {app: x}}, spec: {containers: [{name: main, image: app}]}}
pending:
- {metadata: {name: w0-0, namespace: red}, spec: {containers: [{name: main, image: app}]}}
- {metadata: {name: w0-1, namespace: blue}, spec: {containers: [{name: main, image: app}]}}
- {metadata: {name: w0-2, namespace: red}, spec: {containers: [{name: main, image: app}]}}
- {metadata: {name: w2-0, namespace: red}, spec: {containers: [{name: main, image: app}], topologySpreadConstraints: [{maxSkew: 1, topologyKey: example.com/rack, whenUnsatisfiable: DoNotSchedule}]}}
- {metadata: {name: w3-0, namespace: red}, spec: {containers: [{name: main, image: app}], priorityClassName: highest, topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: x}}}]}}
