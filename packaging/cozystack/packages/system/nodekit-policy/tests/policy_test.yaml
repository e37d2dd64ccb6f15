suite: admission policy
templates:
  - charts/nodekit-policy/templates/policy.yaml
tests:
  - it: checks both kinds that hold pools
    documentIndex: 0
    asserts:
      - equal:
          path: spec.matchConstraints.resourceRules[0].resources
          value: [kubernetesnodeses, kuberneteses]
  - it: denies a bad pool
    documentIndex: 1
    asserts:
      - equal:
          path: spec.validationActions
          value: [Deny]
