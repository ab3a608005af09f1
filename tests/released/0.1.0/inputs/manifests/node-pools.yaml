# Fill one node pool before the other. Scaling in empties the second first.
apiVersion: scheduling.crane.io/v1alpha1
kind: PlacementPolicy
metadata:
  name: node-pools
spec:
  targets:
    namespaces:
      include: [default]
    podSelectors:
    - matchExpressions: [{key: app, operator: In, values: [web]}]
  nodeGroups:
  - name: first
    priority: 100
    nodeSelectorTerms:
    - matchExpressions: [{key: node.tke.cloud.tencent.com/machineset, operator: In, values: [np-first]}]
  - name: second
    priority: 0
    nodeSelectorTerms:
    - matchExpressions: [{key: node.tke.cloud.tencent.com/machineset, operator: In, values: [np-second]}]
---
# Nodes as TKE labels them, and a workload, for trying the examples with `cranesched simulate`.
apiVersion: v1
kind: Node
metadata:
  name: prepaid
  labels:
    cloud.tencent.com/provider: tencentcloud
    node.tke.cloud.tencent.com/machineset: np-first
    node.tke.cloud.tencent.com/instance-charge-type: PrepaidCharge
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: hourly
  labels:
    cloud.tencent.com/provider: tencentcloud
    node.tke.cloud.tencent.com/machineset: np-second
    node.tke.cloud.tencent.com/instance-charge-type: PostpaidByHour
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
