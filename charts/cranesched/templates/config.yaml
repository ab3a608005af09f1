apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "cranesched.metadata" . | nindent 2 }}
data:
  config.yaml: |
    {{- include "cranesched.config" . | nindent 4 }}
