# A worker's config. Its keys and tokens are made up.
version: v1alpha1
debug: false
machine:
    type: worker # not a control plane
    token: abcdef.0123456789abcdef
    ca:
        crt: bm90IGEgY2VydGlmaWNhdGU=
        key: ""
    certSANs: []
    nodeLabels:
        rack: r1
    kubelet:
        image: example.com/kubelet:v1.34.3
        extraArgs:
            cloud-provider: external
        extraConfig:
            maxPods: 250
            registerWithTaints:
                - key: example.com/booting
                  effect: NoSchedule
    files:
        - path: /var/etc/motd
          op: create
          permissions: 0o644
          content: |
            Grüße
              from the platform team
    install:
        disk: /dev/sda
cluster:
    controlPlane:
        endpoint: https://api.example.com:6443
    token: ghijkl.0123456789abcdef
---
apiVersion: v1alpha1
kind: HostnameConfig
auto: stable
