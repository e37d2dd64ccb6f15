# The API server merges a key into the selector as often as it is listed, and refuses the result for matchLabelKeys.
pending:
- metadata: {name: mismatch-twice, namespace: red, labels: {rev: "1"}}
  spec:
    containers: [{name: main, image: app}]
    affinity:
      podAntiAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
        - {topologyKey: kubernetes.io/hostname, labelSelector: {}, mismatchLabelKeys: [rev, rev]}
- metadata: {name: match-twice, namespace: red, labels: {rev: "1"}}
  spec:
    containers: [{name: main, image: app}]
    affinity:
      podAntiAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
        - {topologyKey: kubernetes.io/hostname, labelSelector: {}, matchLabelKeys: [rev, rev]}
- metadata: {name: spread-twice, namespace: red, labels: {rev: "1"}}
  spec:
    containers: [{name: main, image: app}]
    topologySpreadConstraints:
    - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule, labelSelector: {}, matchLabelKeys: [rev, rev]}
- metadata: {name: twice-without-the-label, namespace: red}
  spec:
    containers: [{name: main, image: app}]
    topologySpreadConstraints:
    - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule, labelSelector: {}, matchLabelKeys: [rev, rev]}
