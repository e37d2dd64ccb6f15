apiVersion: v2
name: batch
version: 0.0.0
