apiVersion: v2
name: drover
description: A training platform for Kubernetes clusters with accelerators
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0"
