# Huge pages come in whole pages, and pod-level resources inherit the containers'.
pending:
- metadata: {name: half-a-page, namespace: red}
  spec: {containers: [{name: main, image: app, resources: {limits: {cpu: 1, hugepages-2Mi: 3Mi}}}]}
- metadata: {name: no-page-size, namespace: red}
  spec: {containers: [{name: main, image: app, resources: {limits: {cpu: 1, hugepages-x: 2Mi}}}]}
- metadata: {name: pod-level, namespace: red}
  spec:
    resources: {requests: {memory: 1Gi}}
    containers: [{name: main, image: app, resources: {limits: {cpu: 1, hugepages-2Mi: 2Mi}}}]
- metadata: {name: pod-level-alone, namespace: red}
  spec:
    resources: {limits: {hugepages-2Mi: 2Mi}}
    containers: [{name: main, image: app}]
- metadata: {name: pod-level-with-a-container-request, namespace: red}
  spec:
    resources: {limits: {hugepages-2Mi: 2Mi}}
    containers: [{name: main, image: app, resources: {requests: {cpu: 1}}}]
