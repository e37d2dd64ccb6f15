suite: CSINode syncer
templates:
  - charts/csinode-syncer/templates/deployment.yaml
tests:
  - it: names the physical cluster
    set:
      csinode-syncer: {image: example.com/nodekit, clusterID: east, binding: main}
    asserts:
      - contains:
          path: spec.template.spec.containers[0].args
          content: --cluster-id=east
