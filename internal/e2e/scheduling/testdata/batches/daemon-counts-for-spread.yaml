# The daemon gives each zone's first node a count of one. The other zone has no
# node, so its count of zero does not stand in the way.
pools:
- {name: a, labels: {topology.kubernetes.io/zone: a}, allocatable: {pods: 110}, growth: -1}
- {name: c, labels: {topology.kubernetes.io/zone: c}, allocatable: {pods: 110}, growth: 2}
daemons:
- metadata: {name: daemon, namespace: red, labels: {app: x}}
  spec: {containers: &containers [{name: main, image: app}]}
pending:
- metadata: {name: spread, namespace: red, labels: {app: x}}
  spec:
    containers: *containers
    topologySpreadConstraints:
    - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: x}}}
