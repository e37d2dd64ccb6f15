# w1-0 goes on a new node of p2, which has no soft taint. That node's DaemonSet pod counts for
# w3-0's spread, but adds no skew, since its rack is the only domain.
pools:
- {name: p0, labels: {example.com/rack: r2}, taints: [{key: dedicated, effect: PreferNoSchedule}], allocatable: {ephemeral-storage: "2Gi", pods: "110"}, nodes: [{name: p0-0}, {name: p0-1}], spare: 1}
- {name: p1, labels: {example.com/rack: ""}, allocatable: {pods: "110"}, growth: 3}
- {name: p2, labels: {example.com/rack: r2}, allocatable: {pods: "3"}, growth: -1}
daemons:
- {metadata: {name: daemon-1, namespace: red, labels: {app: "y"}}, spec: {containers: [{name: main, image: app}]}}
pending:
- {metadata: {name: w1-0, namespace: red}, spec: {containers: [{name: main, image: app}]}}
- {metadata: {name: w3-0, namespace: red}, spec: {containers: [{name: main, image: app, resources: {limits: {ephemeral-storage: "2Gi"}}}], topologySpreadConstraints: [{maxSkew: 1, topologyKey: example.com/rack, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchExpressions: [{key: app, operator: Exists}]}}]}}
