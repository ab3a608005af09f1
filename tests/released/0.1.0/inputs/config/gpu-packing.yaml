# Strands as little GPU as it can: every pod goes where the GPU that no later pod could use grows least.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
- schedulerName: cranesched
  plugins:
    multiPoint:
      enabled:
      - name: GPUFragmentation
