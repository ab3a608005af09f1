# Real nodes first, then virtual ones. The pods need no toleration for the virtual nodes' taint.
apiVersion: scheduling.alibabacloud.com/v1alpha1
kind: ResourcePolicy
metadata:
  name: burst-to-serverless
  namespace: default
spec:
  selector: {app: web}
  strategy: prefer
  units:
  - resource: ecs
  - resource: eci
    podLabels: {capacity: serverless}
---
# A real and a virtual node as ACK has them, and a workload.
apiVersion: v1
kind: Node
metadata:
  name: real
  labels:
    kubernetes.io/os: linux
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: virtual-kubelet-a
  labels:
    type: virtual-kubelet
spec:
  taints: [{key: virtual-kubelet.io/provider, value: alibabacloud, effect: NoSchedule}]
status:
  allocatable: {cpu: "1000", memory: 4000Gi, pods: "110"}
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
