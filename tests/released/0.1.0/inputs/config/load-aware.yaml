# Places pods by measured load, which it reads from metrics.k8s.io. The cluster needs metrics-server.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
- schedulerName: cranesched
  plugins:
    multiPoint:
      enabled:
      - {name: LoadAwareScheduling, weight: 3}
  pluginConfig:
  - name: LoadAwareScheduling
    args:
      # A node above one of these percentages gets no new pods.
      usageThresholds: {cpu: 65, memory: 95}
      # By its newest sample too, and not only by its average.
      realTimeIntercept: true
---
apiVersion: cranesched.io/v1alpha1
kind: LoadSource
type: MetricsAPI
