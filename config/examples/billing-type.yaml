# Pack the nodes that are paid for anyway, and only then use pay-as-you-go ones.
apiVersion: scheduling.crane.io/v1alpha1
kind: PlacementPolicy
metadata:
  name: billing-type
spec:
  targets:
    namespaces:
      include: [default]
  nodeGroups:
  - name: prepaid
    nodeType: native
    priority: 100
    nodeResourceFitStrategy: {type: MostAllocated}
    nodeSelectorTerms:
    - matchExpressions:
      - {key: node.tke.cloud.tencent.com/instance-charge-type, operator: In, values: [PrepaidCharge]}
  - name: pay-as-you-go
    nodeType: native
    priority: 0
    nodeSelectorTerms:
    - matchExpressions:
      - {key: node.tke.cloud.tencent.com/instance-charge-type, operator: In, values: [PostpaidByHour]}
