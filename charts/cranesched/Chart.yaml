apiVersion: v2
name: cranesched
description: A fast, standalone replacement for kube-scheduler
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
