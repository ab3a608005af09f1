# A pod that each of three nodes turns down for a different reason. Try:
#   cranesched explain checkout -f config/examples/pending-pod.yaml
apiVersion: v1
kind: Node
metadata:
  name: node-a
  labels: {disk: ssd}
spec:
  taints: [{key: dedicated, value: batch, effect: NoSchedule}]
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: node-b
  labels: {disk: sdd}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: node-c
  labels: {disk: ssd}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Pod
metadata: {name: search}
spec:
  nodeName: node-c
  containers:
  - name: search
    image: search
    resources:
      requests: {cpu: 2500m, memory: 4Gi}
---
apiVersion: v1
kind: Pod
metadata: {name: checkout}
spec:
  nodeSelector: {disk: ssd}
  containers:
  - name: checkout
    image: checkout
    resources:
      requests: {cpu: "2", memory: 2Gi}
