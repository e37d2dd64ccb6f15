apiVersion: v2
name: csinode-syncer
description: Mirrors a physical cluster's CSINode objects into a virtual cluster
type: application
version: 0.1.0
home: https://github.com/nodekit/nodekit
