# Nodes as EKS labels them, and a workload.
apiVersion: v1
kind: Node
metadata:
  name: on-demand
  labels:
    eks.amazonaws.com/capacityType: ON_DEMAND
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: spot
  labels:
    eks.amazonaws.com/capacityType: SPOT
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 7
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      schedulerName: cranesched
      containers:
      - name: web
        image: nginx
        resources:
          requests: {cpu: "1", memory: 1Gi}
