apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
  - schedulerName: cranesched
    plugins:
      multiPoint:
        enabled: [{name: PriceLimit, weight: 5}]
    pluginConfig:
      - name: PriceLimit
        args: {defaultPrice: 40}
