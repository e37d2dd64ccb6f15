apiVersion: v2
name: before-adoption
version: 0.0.0
