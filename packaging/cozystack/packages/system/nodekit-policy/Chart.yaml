apiVersion: v2
name: cozy-nodekit-policy
version: 0.0.0
