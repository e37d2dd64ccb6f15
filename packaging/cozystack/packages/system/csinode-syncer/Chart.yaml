apiVersion: v2
name: cozy-csinode-syncer
version: 0.0.0
