version: 1
clusters:
  - name: shop
    before: [before.yaml]
    pools: [after.yaml]
    workloads: [workloads/apps.yaml, budget-fixed.yaml]
ignore:
  - {rule: daemon-excluded, object: DaemonSet/shop/log-agent, reason: Postgres ships its own logs.}
