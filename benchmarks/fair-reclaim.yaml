# For make bench-queueing: quotas may evict down to their fair share.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
- schedulerName: cranesched
  pluginConfig:
  - {name: ElasticQuotaTree, args: {reclaimTo: FairShare}}
