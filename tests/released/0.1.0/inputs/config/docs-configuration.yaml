apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
- schedulerName: cranesched
- schedulerName: packed
  plugins:
    score:
      disabled: [{name: ImageLocality}]
  pluginConfig:
  - name: Binpack
    args: {binpackPluginWeight: 50}
