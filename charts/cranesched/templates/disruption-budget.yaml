apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "cranesched.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "cranesched.selector" . | nindent 6 }}
