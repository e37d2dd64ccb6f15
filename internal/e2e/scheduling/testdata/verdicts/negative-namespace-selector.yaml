# kube-scheduler 1.34 tries an incoming pod's namespaceSelector on an empty label
# set too, so one made of NotIn and DoesNotExist alone selects every namespace:
# here "green", which has the label env. A bound pod's term is read as documented.
pools:
- name: a
  allocatable: &room {cpu: 4, pods: 110}
  nodes:
  - name: a-0
    pods:
    - metadata: {name: target, namespace: green, labels: {app: x}}
      spec: {containers: &containers [{name: main, image: app}]}
- name: b
  allocatable: *room
  nodes:
  - name: b-0
    pods:
    - metadata: {name: guard, namespace: red}
      spec:
        containers: *containers
        affinity:
          podAntiAffinity: &terms
            requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector: {matchLabels: {app: x}}
              namespaceSelector: {matchExpressions: [{key: env, operator: DoesNotExist}]}
pending:
- metadata: {name: repelled, namespace: red}
  spec: {containers: *containers, affinity: {podAntiAffinity: *terms}}
- metadata: {name: attracted, namespace: red}
  spec: {containers: *containers, affinity: {podAffinity: *terms}}
- metadata: {name: not-guarded, namespace: green, labels: {app: x}}
  spec: {containers: *containers}
- metadata: {name: guarded, namespace: blue, labels: {app: x}}
  spec: {containers: *containers}
feasible:
  repelled: [b-0]
  attracted: [a-0]
  not-guarded: [a-0, b-0]
  guarded: [a-0]
