# SERVER stands for the address of the test's API server, which also answers as the extender.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
- schedulerName: cranesched
  pluginConfig:
  - name: LoadAwareScheduling
    args: {}
extenders:
- urlPrefix: SERVER/extender
  filterVerb: filter
  nodeCacheCapable: true
  managedResources:
  - {name: example.com/widget}
---
kind: Descheduler
interval: 1s
consolidation:
  nodeSelector: {emptied: 'yes'}
