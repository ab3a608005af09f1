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
