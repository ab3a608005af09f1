# On EKS managed node groups: the first two replicas on demand, the rest on spot nodes, and when those are
# full, on demand again. Karpenter's label is karpenter.sh/capacity-type, with on-demand and spot.
apiVersion: scheduling.alibabacloud.com/v1alpha1
kind: ResourcePolicy
metadata:
  name: eks-spot
  namespace: default
spec:
  selector: {app: web}
  # So that each ReplicaSet of a rolling update has two of its own.
  matchLabelKeys: [pod-template-hash]
  units:
  - nodeSelector: {eks.amazonaws.com/capacityType: ON_DEMAND}
    max: 2
    podLabels: {capacity: baseline}
  - nodeSelector: {eks.amazonaws.com/capacityType: SPOT}
  - nodeSelector: {eks.amazonaws.com/capacityType: ON_DEMAND}
    podLabels: {capacity: overflow}
---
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
