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
      - name: node-labels
        value: rack=r1
      - name: max-pods
        value: "250"
    taints:
      - key: example.com/booting
        effect: NoSchedule
