# The spread needs four hosts, so a node that it counted must stay in the plan even if empty.
pools:
- {name: p0, allocatable: {pods: "3"}, nodes: [{name: p0-0, pods: [{metadata: {name: p0-0-bound-0, namespace: red}, spec: {containers: [{name: main, image: app}]}}, {metadata: {name: p0-0-bound-1, namespace: red}, spec: {containers: [{name: main, image: app}]}}]}], growth: 1}
- {name: p1, nodes: [{name: p1-0}]}
- {name: p2, allocatable: {pods: "110"}, growth: 1}
daemons:
- {metadata: {name: daemon-1, namespace: red, labels: {rev: "2"}}, spec: {containers: [{name: main, image: app}]}}
pending:
- {metadata: {name: w2-0, namespace: red, labels: {rev: "2"}}, spec: {containers: [{name: main, image: app}], topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule, labelSelector: {}, minDomains: 4, matchLabelKeys: [rev]}]}}
