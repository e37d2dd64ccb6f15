# A port is checked whether or not it is a host port.
pending:
- metadata: {name: no-container-port, namespace: red}
  spec: {containers: [{name: main, image: app, ports: [{hostPort: 80}]}]}
- metadata: {name: container-port-too-high, namespace: red}
  spec: {containers: [{name: main, image: app, ports: [{containerPort: 65536}]}]}
- metadata: {name: lower-case-protocol, namespace: red}
  spec: {containers: [{name: main, image: app, ports: [{containerPort: 80, protocol: tcp}]}]}
