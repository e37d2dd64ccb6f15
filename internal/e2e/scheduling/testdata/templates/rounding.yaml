# The pod-level request is derived before quantities are rounded, and compared after.
pending:
- metadata: {name: refused, namespace: red}
  spec:
    resources: {limits: {cpu: 2}}
    containers:
    - {name: first, image: app, resources: {requests: {cpu: "0.4996"}}}
    - {name: second, image: app, resources: {requests: {cpu: "0.0004"}}}
- metadata: {name: accepted, namespace: red}
  spec:
    resources: {limits: {cpu: 2}}
    containers:
    - {name: first, image: app, resources: {requests: {cpu: "0.4996"}}}
