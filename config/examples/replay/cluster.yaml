# Two nodes of four GPUs, shared by two teams. Play the trace beside this file on them:
#   cranesched replay config/examples/replay/jobs.csv config/examples/replay/cluster.yaml
apiVersion: v1
kind: Node
metadata: {name: gpu-1}
status:
  allocatable: {cpu: "32", memory: 256Gi, nvidia.com/gpu: "4", pods: "110"}
---
apiVersion: v1
kind: Node
metadata: {name: gpu-2}
status:
  allocatable: {cpu: "32", memory: 256Gi, nvidia.com/gpu: "4", pods: "110"}
---
apiVersion: scheduling.sigs.k8s.io/v1beta1
kind: ElasticQuotaTree
metadata: {name: teams, namespace: kube-system}
spec:
  root:
    name: root
    min: {nvidia.com/gpu: 8}
    max: {nvidia.com/gpu: 8}
    children:
    - {name: speech, namespaces: [speech], min: {nvidia.com/gpu: 2}}
    - {name: vision, namespaces: [vision], min: {nvidia.com/gpu: 2}}
