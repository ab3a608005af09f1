apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
- schedulerName: cranesched
  pluginConfig:
  - name: Dynamic
    args: {}
---
apiVersion: scheduler.policy.crane.io/v1alpha1
kind: DynamicSchedulerPolicy
spec:
  syncPolicy:
  - {name: cpu_usage_avg_5m, period: 3m}
  predicate:
  - {name: cpu_usage_avg_5m, maxLimitPecent: 0.65}
  priority:
  - {name: cpu_usage_avg_5m, weight: 0.2}
  hotValue:
  - {timeRange: 5m, count: 5}
---
apiVersion: descheduler/v1alpha1
kind: DeschedulerPolicy
strategies:
  ReduceHighLoadNode:
    enabled: true
    params:
      nodeload:
        numberOfNodes: 2
        thresholds: {cpu: 80}
        targetThresholds: {cpu: 60}
