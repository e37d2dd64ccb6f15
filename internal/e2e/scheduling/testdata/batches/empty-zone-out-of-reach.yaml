# Zone c could grow, but the pod's affinity keeps it out of there. No node is added,
# so the zone is no domain, and the pod fits beside the others.
pools:
- name: b
  labels: {topology.kubernetes.io/zone: b}
  allocatable: &room {pods: 110}
  nodes:
  - name: b-0
    pods:
    - metadata: {name: first, namespace: red, labels: {app: x}}
      spec: {containers: &containers [{name: main, image: app}]}
    - metadata: {name: second, namespace: red, labels: {app: x}}
      spec: {containers: *containers}
- {name: c, labels: {topology.kubernetes.io/zone: c}, allocatable: *room, growth: 2}
pending:
- metadata: {name: follower, namespace: red}
  spec:
    containers: *containers
    affinity:
      podAffinity:
        requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: {}, topologyKey: kubernetes.io/hostname}]
    topologySpreadConstraints:
    - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: x}}}
