# The extension points at which the release took each plugin, and sets of arguments that cover all that it had.
SchedulingGates:
  points: [multiPoint, preEnqueue]
PrioritySort:
  points: [multiPoint, queueSort]
UnsupportedFeatures:
  points: [multiPoint, preFilter]
Coscheduling:
  points: [multiPoint, queueSort, preFilter, postFilter, reserve, permit, postBind]
  args:
  - {permitWaitingTimeSeconds: 30, holdAfterSeconds: 0, podGroupBackoffSeconds: 5, podGroupRejectPercentage: 100}
ElasticQuotaTree:
  points: [multiPoint, preFilter]
  args:
  - {onlyKubeQueuePods: true, restrictLabelToNamespace: true}
ResourcePolicy:
  points: [multiPoint, preFilter]
PlacementPolicy:
  points: [multiPoint, preFilter, permit]
  args:
  - {nodeTypes: {super: [{type: virtual-kubelet}], registered: [{a: b}], native: [{c: d}]}}
VirtualNodes:
  points: [multiPoint, preFilter, filter]
ClusterNodeResourcePolicy:
  points: [multiPoint, preFilter]
NodeUnschedulable:
  points: [multiPoint, filter]
NodeName:
  points: [multiPoint, filter]
TaintToleration:
  points: [multiPoint, filter, preScore, score]
NodeAffinity:
  points: [multiPoint, preFilter, filter, preScore, score]
  args:
  - {addedAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: In, values: [b]}]}]}}}
NodeOS:
  points: [multiPoint, filter]
NodePorts:
  points: [multiPoint, preFilter, filter]
NodeResourcesFit:
  points: [multiPoint, preFilter, filter, preScore, score]
  args:
  - {apiVersion: kubescheduler.config.k8s.io/v1, kind: NodeResourcesFitArgs, ignoredResources: [example.com/a], ignoredResourceGroups: [example.org], scoringStrategy: {type: LeastAllocated, resources: [{name: cpu, weight: 100}, {name: memory, weight: 1}]}}
  - {scoringStrategy: {type: MostAllocated}}
  - {scoringStrategy: {type: RequestedToCapacityRatio, requestedToCapacityRatio: {shape: [{utilization: 0, score: 0}, {utilization: 100, score: 10}]}}}
RemainingIPs:
  points: [multiPoint, filter]
LoadAwareScheduling:
  points: [multiPoint, preFilter, filter, preScore, score, reserve]
  args:
  - {usageThresholds: {cpu: 60, memory: 70}, thresholdsApplyTo: NativeNodes, nodeTypes: {super: [{type: virtual-kubelet}], registered: [{a: b}], native: [{c: d}]}, resourceWeights: {cpu: 2, memory: 1}, dominantResourceWeight: 1, aggregated: {usageThresholds: {cpu: 70}, usageAggregationType: p95, scoreAggregationType: p50, usageAggregatedDuration: 5m, scoreAggregatedDuration: 5m}, realTimeIntercept: true, hotValue: {weight: 2, windows: [{timeRange: 5m, count: 5}]}, podLoadDeduction: false, estimatedScalingFactors: {cpu: 80, memory: 60}, estimatedSecondsAfterPodScheduled: 90, estimatedSecondsAfterInitialized: 90, nodeMetricExpirationSeconds: 180, filterExpiredNodeMetrics: false, enableScheduleWhenNodeMetricsExpired: false}
  - {thresholdsApplyTo: NoNodes, loadAwareResourceWeight: [{resourceName: cpu, resourceWeight: 10000}], loadAwareAggregatedUsageAggregationType: p99}
  - {thresholdsApplyTo: AllNodes, loadAwareAggregatedUsageAggregationType: p90}
  - {policyConfigPath: crane-policy.yaml}
Dynamic:
  points: [multiPoint, preFilter, filter, preScore, score, reserve]
  args:
  - {usageThresholds: {cpu: 60, memory: 70}, thresholdsApplyTo: NativeNodes, nodeTypes: {super: [{type: virtual-kubelet}], registered: [{a: b}], native: [{c: d}]}, resourceWeights: {cpu: 2, memory: 1}, dominantResourceWeight: 1, aggregated: {usageThresholds: {cpu: 70}, usageAggregationType: p95, scoreAggregationType: p50, usageAggregatedDuration: 5m, scoreAggregatedDuration: 5m}, realTimeIntercept: true, hotValue: {weight: 2, windows: [{timeRange: 5m, count: 5}]}, podLoadDeduction: false, estimatedScalingFactors: {cpu: 80, memory: 60}, estimatedSecondsAfterPodScheduled: 90, estimatedSecondsAfterInitialized: 90, nodeMetricExpirationSeconds: 180, filterExpiredNodeMetrics: false, enableScheduleWhenNodeMetricsExpired: false}
  - {thresholdsApplyTo: NoNodes, loadAwareResourceWeight: [{resourceName: cpu, resourceWeight: 10000}], loadAwareAggregatedUsageAggregationType: p99}
  - {thresholdsApplyTo: AllNodes, loadAwareAggregatedUsageAggregationType: p90}
  - {policyConfigPath: crane-policy.yaml}
Relocation:
  points: [multiPoint, preFilter, filter, preScore, score]
EmptiedNodesLast:
  points: [multiPoint, preScore, score]
NodeNUMAResource:
  points: [multiPoint, preFilter, filter, preScore, score]
GPUTopology:
  points: [multiPoint, preFilter, filter, preScore, score]
GPUFragmentation:
  points: [multiPoint, preScore, score]
GPUShare:
  points: [multiPoint, preFilter, filter, preScore, score]
  args:
  - {preferFullestCard: false}
VolumeRestrictions:
  points: [multiPoint, preFilter, filter]
NodeVolumeLimits:
  points: [multiPoint, preFilter, filter]
VolumeBinding:
  points: [multiPoint, preFilter, filter, preScore, score, reserve, preBind]
  args:
  - {bindTimeoutSeconds: 60, shape: [{utilization: 0, score: 0}]}
VolumeZone:
  points: [multiPoint, preFilter, filter]
PodTopologySpread:
  points: [multiPoint, preFilter, filter, preScore, score]
  args:
  - {defaultingType: System}
  - {defaultingType: List, defaultConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway}]}
InterPodAffinity:
  points: [multiPoint, preFilter, filter, preScore, score]
  args:
  - {hardPodAffinityWeight: 100, ignorePreferredTermsOfExistingPods: true}
DynamicResources:
  points: [multiPoint, preEnqueue, preFilter, filter, postFilter, score, reserve, preBind]
  args:
  - {filterTimeout: 5s}
DefaultPreemption:
  points: [multiPoint, preEnqueue, postFilter]
  args:
  - {minCandidateNodesPercentage: 100, minCandidateNodesAbsolute: 5}
NodeResourcesBalancedAllocation:
  points: [multiPoint, preScore, score]
  args:
  - {resources: [{name: cpu, weight: 1}]}
ImageLocality:
  points: [multiPoint, score]
Binpack:
  points: [multiPoint, preScore, score]
  args:
  - {binpackPluginWeight: 100000, binpackResourceWeight: [{resourceName: nvidia.com/gpu, resourceWeight: 10000}]}
ScaleInOrder:
  points: [multiPoint, reserve]
  args:
  - {withinPool: None}
  - {withinPool: LightlyPackedFirst}
  - {withinPool: ZoneBalance}
DefaultBinder:
  points: [multiPoint, bind]
