apiVersion: v1
kind: Node
metadata: {name: gpu-1}
status:
  allocatable: {cpu: 32, memory: 128Gi, aliyun.com/gpu-mem: 48, aliyun.com/gpu-count: 2}
---
apiVersion: v1
kind: Pod
metadata:
  name: infer
  labels: {aliyun.com/gpu-count: "2"}   # 8 on each of two cards. Without the label, all on one
spec:
  schedulerName: cranesched
  containers:
  - {name: main, image: app, resources: {limits: {aliyun.com/gpu-mem: 16}}}
