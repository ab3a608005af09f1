apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
- schedulerName: cranesched
  pluginConfig:
  - name: ScaleInOrder
    args: {withinPool: ZoneBalance}
