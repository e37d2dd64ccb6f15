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
      kubernetesVersion: v1.34.3 # the image's
    joinConfiguration:
      nodeRegistration:
        kubeletExtraArgs:
          - name: node-labels
            value: rack=r1
          - name: max-pods
            value: "250"
        taints:
          - key: example.com/booting
            effect: NoSchedule
stages:
  boot:
    - commands: [modprobe overlay]
