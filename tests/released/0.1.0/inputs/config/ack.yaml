# The defaults of Alibaba Cloud ACK's scheduler: pack nodes, at 50 requests a second.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection:
  qps: 50
  burst: 100
profiles:
- schedulerName: cranesched
  pluginConfig:
  - name: Binpack
    args:
      binpackPluginWeight: 100
      binpackResourceWeight:
      - resourceName: cpu
        resourceWeight: 1
      - resourceName: memory
        resourceWeight: 1
  # Scores are whole percentages, so Binpack cannot see a pod that takes under 1% of a node, and the
  # built-in spreading of replicas would scatter such pods. A pod's own constraints still apply.
  - name: PodTopologySpread
    args:
      defaultingType: List
