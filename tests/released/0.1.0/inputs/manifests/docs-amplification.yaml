apiVersion: scheduling.crane.io/v1alpha1
kind: ClusterNodeResourcePolicy
metadata: {name: web-nodes}
spec:
  nodeSelector:
    matchLabels: {pool: web}   # absent: all nodes
  template:
    spec:
      resourceExpansionStrategyType: static
      staticResourceExpansion:
        ratios: {cpu: "2", memory: "1.2"}
      targetLoadThreshold:     # no new pods above this
        percents: {cpu: 60, memory: 70}
      evictLoadThreshold:      # the descheduler relieves a node at this
        percents: {cpu: 80, memory: 90}
--- {apiVersion: v1, kind: Node, metadata: {name: web, labels: {kubernetes.io/hostname: web, pool: web}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
--- {apiVersion: v1, kind: Pod, metadata: {name: p, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '6'}}}]}}
