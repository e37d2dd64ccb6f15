# Under minDomains the zone may hold one daemon, and so one node, whichever pool it is of.
pools:
- {name: plain, labels: {topology.kubernetes.io/zone: a}, allocatable: {pods: 110}, growth: 1}
- {name: racked, labels: {topology.kubernetes.io/zone: a, example.com/rack: r1}, allocatable: {pods: 110}, growth: -1}
daemons:
- metadata: {name: daemon, namespace: red, labels: {app: x}}
  spec: {containers: &containers [{name: main, image: app}]}
pending:
- metadata: {name: follower, namespace: red}
  spec:
    containers: *containers
    affinity:
      podAffinity:
        requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: {matchLabels: {app: leader}}, topologyKey: topology.kubernetes.io/zone}]
    topologySpreadConstraints: [{maxSkew: 1, topologyKey: example.com/rack, whenUnsatisfiable: DoNotSchedule}]
- metadata: {name: leader, namespace: red, labels: {app: leader}}
  spec:
    containers: *containers
    topologySpreadConstraints:
    - {maxSkew: 1, minDomains: 4, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: x}}}
