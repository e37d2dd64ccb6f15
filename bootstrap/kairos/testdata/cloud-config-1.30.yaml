#cloud-config
# Grüße. The token is made up.
hostname: worker-{{ trunc 4 .MachineID }}
install:
  auto: true
cluster:
  role: worker
  cluster_token: made-up
  control_plane_host: api.example.com
  config: |
    clusterConfiguration:
      kubernetesVersion: v1.30.14 # the image's
    joinConfiguration:
      nodeRegistration:
        kubeletExtraArgs:
          node-labels: rack=r1
          max-pods: "250"
        taints:
          - key: example.com/booting
            effect: NoSchedule
stages:
  boot:
    - commands: [modprobe overlay]
