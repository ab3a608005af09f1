apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
- schedulerName: cranesched
  pluginConfig:
  - name: PlacementPolicy
    args:
      nodeTypes:
        super: [{eks.amazonaws.com/compute-type: fargate}, {type: virtual-kubelet}]
