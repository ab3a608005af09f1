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
