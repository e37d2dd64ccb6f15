# "selective" fits only once "labelled" is on the new node, and must be tried
# again then, although no remaining pod needs another new node.
pools:
- name: a
  labels: {topology.kubernetes.io/zone: a}
  allocatable: {cpu: 4, pods: 3}
  nodes:
  - name: a-0
    pods:
    - metadata: {name: first, namespace: red, labels: {app: other}}
      spec: {containers: &containers [{name: main, image: app}]}
    - metadata: {name: second, namespace: red, labels: {app: other}}
      spec: {containers: *containers}
- {name: c, labels: {topology.kubernetes.io/zone: c, example.com/rack: r1}, allocatable: {pods: 3}, growth: -1}
pending:
- metadata: {name: bare, namespace: red}
  spec: {containers: *containers}
- metadata: {name: labelled, namespace: red, labels: {app: x}}
  spec: {containers: *containers}
- metadata: {name: urgent, namespace: red}
  spec: {containers: *containers, priorityClassName: high}
- metadata: {name: selective, namespace: red, labels: {app: x}}
  spec:
    containers: *containers
    priorityClassName: high
    affinity:
      podAffinity:
        requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: {}, topologyKey: kubernetes.io/hostname}]
    topologySpreadConstraints:
    - {maxSkew: 1, topologyKey: example.com/rack, whenUnsatisfiable: DoNotSchedule}
    - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: x}}}
- metadata: {name: needs-cpu, namespace: red}
  spec:
    containers: [{name: main, image: app, resources: {requests: {cpu: 250m}}}]
    priorityClassName: high
    topologySpreadConstraints:
    - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchExpressions: [{key: app, operator: Exists}]}}
