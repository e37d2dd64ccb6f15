# The prices are made up.
instanceTypes:
  - {name: c6i.2xlarge, capacity: {cpu: 8, memory: 16Gi}, labels: {karpenter.sh/capacity-type: on-demand}, price: 0.34}
  - {name: m6i.xlarge, capacity: {cpu: 4, memory: 16Gi}, labels: {karpenter.sh/capacity-type: on-demand}, price: 0.19}
  - {name: r6i.2xlarge, capacity: {cpu: 8, memory: 64Gi}, labels: {karpenter.sh/capacity-type: on-demand}, price: 0.50}
  - {name: c6i.2xlarge, capacity: {cpu: 8, memory: 16Gi}, labels: {karpenter.sh/capacity-type: spot}, price: 0.14}
  - {name: r6i.2xlarge, capacity: {cpu: 8, memory: 64Gi}, labels: {karpenter.sh/capacity-type: spot}, price: 0.21}
