apiVersion: v2
name: job
version: 0.0.0
