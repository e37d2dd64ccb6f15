apiVersion: v2
name: single
version: 0.0.0
