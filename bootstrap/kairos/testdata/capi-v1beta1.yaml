# The spec.template.spec of a KubeadmConfigTemplate.
preKubeadmCommands:
  - modprobe overlay # for containerd
files:
  - path: /etc/motd
    permissions: "0644"
    content: |
      Grüße
        from the platform team
joinConfiguration:
  nodeRegistration:
    kubeletExtraArgs:
      node-labels: rack=r1
      max-pods: "250"
    taints:
      - key: example.com/booting
        effect: NoSchedule
