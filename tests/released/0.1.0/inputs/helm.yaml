# Sets of values. Between them they change every value of values.yaml.
defaults: {}
every feature on:
  schedulerNames: [default-scheduler, batch]
  podMaxBackoffSeconds: 20
  connectionQPS: 50
  connectionBurst: 100
  percentageOfNodesToScore: 30
  loadAwareResourceWeight: [{resourceName: cpu, resourceWeight: 3}]
  loadAwareAggregatedUsageAggregationType: p95
  placementPolicy: {nodeTypes: {super: [{type: virtual-kubelet}]}}
  gangScheduling: {permitWaitingTimeSeconds: 30, holdAfterSeconds: 90}
  elasticQuota: {onlyKubeQueuePods: true, restrictLabelToNamespace: true}
  gpu: {preferFullestCard: false, packing: true}
  loadAware: {enabled: true, weight: 5, args: {usageThresholds: {cpu: 55}}}
  loadSource: {interval: 1m, prometheus: {url: "http://prometheus.example:9090"}}
  nodeResourcePolicy: {amplification: true}
  descheduler: {enabled: true, dryRun: true, interval: 5m, consolidation: {enabled: true}}
  scaleInOrder: {withinPool: ZoneBalance}
  webhook: {enabled: true, namespaces: [shop, batch], port: 8443}
  extenders: [{urlPrefix: "https://widgets.example/v1", filterVerb: filter}]
  secrets: [widgets]
  serviceMonitor: {enabled: true, interval: 1m, labels: {release: prometheus}, job: kube-scheduler}
every feature off:
  preemption: {enabled: false}
  placementPolicy: {enabled: false}
  resourcePolicy: {enabled: false}
  gangScheduling: {enabled: false}
  elasticQuota: {enabled: false}
  nodeResourcePolicy: {enabled: false}
  crds: {install: false}
deployment and plugins:
  image: {repository: example.com/other, tag: v2, pullPolicy: Always}
  imagePullSecrets: [{name: pull}]
  binpackPluginEnabled: true
  binpackPluginWeight: 50
  binpackResourceWeight: [{resourceName: nvidia.com/gpu, resourceWeight: 5}]
  plugins: {score: {disabled: [{name: ImageLocality}]}}
  pluginConfig: [{name: Coscheduling, args: {holdAfterSeconds: 10}}]
  webhook: {enabled: true, namespaceSelector: {matchLabels: {routed: "yes"}}, url: "https://hook.example/route"}
  leaderElection: {leaseDuration: 30s, renewDeadline: 20s, retryPeriod: 4s, resourceName: ours, resourceNamespace: locks}
  logging: {format: json, verbosity: 2}
  extraArgs: [--tls-min-version=VersionTLS13]
  replicaCount: 3
  priorityClassName: high
  resources: {cpu: 500m, memory: 2Gi}
  nodeSelector: {pool: system}
  tolerations: [{key: system, operator: Exists}]
  affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {}}]}}
  podAnnotations: {example.com/note: a}
  podLabels: {team: platform}
  securePort: 10300
