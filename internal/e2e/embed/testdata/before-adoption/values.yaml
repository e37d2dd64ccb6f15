version: v1.35
cpu: 50m
talos: {version: v1.13.6, imageFactoryURL: "https://images.example.com"}
_cluster: {cluster-domain: cozy.local}
