apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
---
apiVersion: cranesched.io/v1alpha1
kind: Descheduler
hotNodes:
  evictionWatermark: {cpu: 80, memory: 90}   # keep both above the scheduling watermarks, or the log warns
consolidation:
  thresholds: {cpu: 50, memory: 50, gpu: 50}
