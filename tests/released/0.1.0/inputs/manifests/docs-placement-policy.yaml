apiVersion: scheduling.crane.io/v1alpha1
kind: PlacementPolicy
metadata: {name: shop}
spec:
  targets:
    namespaces: {include: [shop]}
    workloadRefs: [{kind: Deployment, name: web}]
  nodeGroups:
  - name: prepaid
    priority: 100
    max: 70%
    nodeResourceFitStrategy: {type: MostAllocated}
    nodeSelectorTerms:
    - matchExpressions: [{key: billing, operator: In, values: [prepaid]}]
  - name: serverless
    nodeType: super
--- {apiVersion: v1, kind: Node, metadata: {name: prepaid, labels: {kubernetes.io/hostname: prepaid, billing: prepaid}}, status: {allocatable: {cpu: '64', memory: 8Gi, pods: '110'}, capacity: {cpu: '64', memory: 8Gi, pods: '110'}}}
--- {apiVersion: v1, kind: Node, metadata: {name: super, labels: {kubernetes.io/hostname: super, node.kubernetes.io/instance-type: eklet}}, status: {allocatable: {cpu: '64', memory: 8Gi, pods: '110'}, capacity: {cpu: '64', memory: 8Gi, pods: '110'}}}
--- {apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop}, spec: {selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1'}}}]}}, replicas: 10}}
