apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
- schedulerName: cranesched
  plugins:
    multiPoint:
      disabled:
      - {name: SteadyNodes}
