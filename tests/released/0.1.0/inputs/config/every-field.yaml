apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
parallelism: 8
enableProfiling: false
enableContentionProfiling: false
percentageOfNodesToScore: 40
podInitialBackoffSeconds: 2
podMaxBackoffSeconds: 20
delayCacheUntilActive: true
clientConnection: {kubeconfig: admin.conf, qps: 70, burst: 90, contentType: application/json, acceptContentTypes: application/json}
leaderElection: {leaderElect: true, leaseDuration: 30s, renewDeadline: 20s, retryPeriod: 4s, resourceLock: leases, resourceName: ours, resourceNamespace: scheduling}
profiles:
- percentageOfNodesToScore: 50
  plugins:
    score: {disabled: [{name: "*"}], enabled: [{name: NodeResourcesFit, weight: 5}]}
extenders:
- urlPrefix: https://widgets.example/v1
  filterVerb: filter
  prioritizeVerb: prioritize
  preemptVerb: preempt
  bindVerb: bind
  weight: 2
  ignorable: true
  enableHTTPS: true
  httpTimeout: 3s
  nodeCacheCapable: true
  managedResources: [{name: example.com/widget, ignoredByScheduler: true}]
  tlsConfig: {caFile: ca.crt, certFile: tls.crt, keyFile: tls.key, serverName: widgets, insecure: false}
---
apiVersion: cranesched.io/v1alpha1
kind: LoadSource
type: Prometheus
interval: 20s
timeout: 5s
window: 10m
expiry: 4m
logRequests: true
timeZone: UTC
prometheus:
  url: https://prometheus.example
  series: CraneRules
  rateWindow: 2m
  bearerTokenFile: token
  tls: {caFile: ca.crt, certFile: tls.crt, keyFile: tls.key, serverName: prometheus, insecureSkipVerify: false}
---
apiVersion: cranesched.io/v1alpha1
kind: Descheduler
dryRun: true
interval: 1m
maxMovesAtOnce: 2
minPodAge: 1m
cooldown: 2h
readyTimeout: 3m
pendingTimeout: 2m
hotNodes: {evictionWatermark: {cpu: 85, memory: 95}, stopWatermark: {cpu: 70}, useStopWatermark: false, timesOverWatermark: 2, minLowLoadNodes: 1}
consolidation: {thresholds: {cpu: 30, memory: 40, gpu: 50}, nodeSelector: {pool: a}}
