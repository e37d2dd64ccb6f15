apiVersion: v2
name: nodekit-policy
description: A ValidatingAdmissionPolicy that refuses Cozystack worker pools with bad roles, labels or taints
type: application
version: 0.1.0
home: https://github.com/nodekit/nodekit
