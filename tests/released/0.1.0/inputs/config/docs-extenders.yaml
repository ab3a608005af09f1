apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
extenders:
- urlPrefix: https://widgets.kube-system.svc/v1
  filterVerb: filter
  bindVerb: bind
  nodeCacheCapable: true
  managedResources: [{name: example.com/widget, ignoredByScheduler: true}]
  tlsConfig: {caFile: /etc/cranesched-secrets/widgets/ca.crt}
