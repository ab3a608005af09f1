# Clusters in which the pod `stuck` gets the code that names the case. Those in lower case are for the JSON's keys.
Gated:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}], schedulingGates: [{name: example.com/wait}]}}
FeatureUnsupported:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default, annotations: {gang.scheduling.koordinator.sh/network-topology-spec: '{}'}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}]}}
GangTooFewPods:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default, labels: {pod-group.scheduling.sigs.k8s.io/name: team, pod-group.scheduling.sigs.k8s.io/min-available: '3'}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1'}}}]}}
  - {apiVersion: v1, kind: Pod, metadata: {name: team-1, namespace: default, labels: {pod-group.scheduling.sigs.k8s.io/name: team, pod-group.scheduling.sigs.k8s.io/min-available: '3'}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1'}}}]}}
GangDoesNotFit:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: scheduling.x-k8s.io/v1alpha1, kind: PodGroup, metadata: {name: team, namespace: default}, spec: {minMember: 3}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default, labels: {scheduling.x-k8s.io/pod-group: team}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '2'}}}]}}
  - {apiVersion: v1, kind: Pod, metadata: {name: team-1, namespace: default, labels: {scheduling.x-k8s.io/pod-group: team}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '2'}}}]}}
  - {apiVersion: v1, kind: Pod, metadata: {name: team-2, namespace: default, labels: {scheduling.x-k8s.io/pod-group: team}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '2'}}}]}}
GangMinResources:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: scheduling.x-k8s.io/v1alpha1, kind: PodGroup, metadata: {name: team, namespace: default}, spec: {minMember: 1, minResources: {cpu: '9'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default, labels: {scheduling.x-k8s.io/pod-group: team}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}]}}
QuotaExceeded:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110', nvidia.com/gpu: '4'}, capacity: {cpu: '4', memory: 8Gi, pods: '110', nvidia.com/gpu: '4'}}}
  - {apiVersion: scheduling.sigs.k8s.io/v1beta1, kind: ElasticQuotaTree, metadata: {name: tree, namespace: kube-system}, spec: {root: {name: root, children: [{name: default, min: {}, max: {nvidia.com/gpu: '1'}, namespaces: [default]}]}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: old, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {nvidia.com/gpu: '1'}, limits: {nvidia.com/gpu: '1'}}}], nodeName: n}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {nvidia.com/gpu: '1'}, limits: {nvidia.com/gpu: '1'}}}]}}
PoolFull:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: a, labels: {kubernetes.io/hostname: a, pool: a}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: scheduling.alibabacloud.com/v1alpha1, kind: ResourcePolicy, metadata: {name: policy, namespace: default}, spec: {units: [{resource: ecs, nodeSelector: {pool: a}, max: 1}], selector: {app: web}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: old, namespace: default, labels: {app: web}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}], nodeName: a}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default, labels: {app: web}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}]}}
OutsidePools:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: b, labels: {kubernetes.io/hostname: b, pool: b}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: scheduling.crane.io/v1alpha1, kind: PlacementPolicy, metadata: {name: policy}, spec: {nodeGroups: [{name: a, priority: 0, nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: In, values: [a]}]}], whenUnsatisfiable: DoNotSchedule}], targets: {podSelectors: [{matchExpressions: [{key: app, operator: In, values: [web]}]}]}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default, labels: {app: web}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}]}}
NotVirtualNode:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default, annotations: {alibabacloud.com/burst-resource: eci_only}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}]}}
NodeCordoned:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, spec: {unschedulable: true}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}]}}
UntoleratedTaint:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, spec: {taints: [{key: team, effect: NoSchedule, value: db}]}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}], tolerations: [{key: other, operator: Exists}]}}
NodeAffinityMismatch:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}], nodeSelector: {disk: ssd}}}
OperatingSystemMismatch:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}], os: {name: windows}}}
HostPortTaken:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: old, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', ports: [{containerPort: 80, hostPort: 80}]}], nodeName: n}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', ports: [{containerPort: 80, hostPort: 80}]}]}}
InsufficientResource:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: old, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '3'}}}], nodeName: n}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: 1400m}}}]}}
NoFreePodIPs:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}, annotations: {k8s.aliyun.com/max-available-ip: '1'}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: old, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}], nodeName: n}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}]}}
NumaPolicyUnmet:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '16', memory: 8Gi, pods: '110'}, capacity: {cpu: '16', memory: 8Gi, pods: '110'}}}
  - {apiVersion: topology.node.k8s.io/v1alpha1, kind: NodeResourceTopology, metadata: {name: n, annotations: {node.koordinator.sh/cpu-topology: '{"detail": [{"id": 0, "core": 0, "socket": 0, "node": 0}, {"id": 1, "core": 1, "socket": 0, "node": 0}, {"id": 2, "core": 2, "socket": 0, "node": 0}, {"id": 3, "core": 3, "socket": 0, "node": 0}, {"id": 4, "core": 0, "socket": 1, "node": 1}, {"id": 5, "core": 1, "socket": 1, "node": 1}, {"id": 6, "core": 2, "socket": 1, "node": 1}, {"id": 7, "core": 3, "socket": 1, "node": 1}, {"id": 8, "core": 0, "socket": 0, "node": 0}, {"id": 9, "core": 1, "socket": 0, "node": 0}, {"id": 10, "core": 2, "socket": 0, "node": 0}, {"id": 11, "core": 3, "socket": 0, "node": 0}, {"id": 12, "core": 0, "socket": 1, "node": 1}, {"id": 13, "core": 1, "socket": 1, "node": 1}, {"id": 14, "core": 2, "socket": 1, "node": 1}, {"id": 15, "core": 3, "socket": 1, "node": 1}]}', node.koordinator.sh/reservation: '{"reservedCPUs": ""}'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default, annotations: {cpuset-scheduler: required, scheduling.alibabacloud.com/numa-topology-spec: '{"numaTopologyPolicy": "SingleNUMANode", "singleNUMANodeExclusive": null}'}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '10'}, limits: {cpu: '10'}}}]}}
GpuCardsTooSmall:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n, ack.node.gpu.schedule: topology}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110', aliyun.com/gpu: '2'}, capacity: {cpu: '4', memory: 8Gi, pods: '110', aliyun.com/gpu: '2'}}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: links-n, namespace: kube-system, labels: {ack.node.gpu.schedule: topology, nodename: n}}, data: {bandwidth: '[[0, 1], [1, 0]]', devices: '{"0": "Healthy", "1": "Unhealthy"}'}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {aliyun.com/gpu: '2'}, limits: {aliyun.com/gpu: '2'}}}]}}
GpuMemoryScattered:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '64', memory: 256Gi, pods: '110', aliyun.com/gpu-mem: '32', aliyun.com/gpu-count: '2'}, capacity: {cpu: '64', memory: 256Gi, pods: '110', aliyun.com/gpu-mem: '32', aliyun.com/gpu-count: '2'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: old-0, namespace: default, annotations: {ALIYUN_COM_GPU_MEM_IDX: '0'}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {aliyun.com/gpu-mem: '10'}, limits: {aliyun.com/gpu-mem: '10'}}}], nodeName: n}}
  - {apiVersion: v1, kind: Pod, metadata: {name: old-1, namespace: default, annotations: {ALIYUN_COM_GPU_MEM_IDX: '1'}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {aliyun.com/gpu-mem: '10'}, limits: {aliyun.com/gpu-mem: '10'}}}], nodeName: n}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {aliyun.com/gpu-mem: '8'}, limits: {aliyun.com/gpu-mem: '8'}}}]}}
VolumeClaimInUse:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: default, annotations: {pv.kubernetes.io/bind-completed: 'yes'}}, spec: {accessModes: [ReadWriteOncePod], resources: {requests: {storage: 1Gi}}, volumeName: pv-data, storageClassName: local}}
  - {apiVersion: v1, kind: PersistentVolume, metadata: {name: pv-data}, spec: {accessModes: [ReadWriteOncePod], capacity: {storage: 10Gi}, storageClassName: local, csi: {driver: disk.example.com, volumeHandle: pv-data}, claimRef: {namespace: default, name: data}}, status: {phase: Bound}}
  - {apiVersion: v1, kind: Pod, metadata: {name: old, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}], volumes: [{name: v0, persistentVolumeClaim: {claimName: data}}], nodeName: n}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}], volumes: [{name: v0, persistentVolumeClaim: {claimName: data}}]}}
VolumeLimit:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: storage.k8s.io/v1, kind: CSINode, metadata: {name: n}, spec: {drivers: [{name: disk.example.com, nodeID: n, allocatable: {count: 1}}]}}
  - {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: one, namespace: default, annotations: {pv.kubernetes.io/bind-completed: 'yes'}}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, volumeName: pv-one, storageClassName: local}}
  - {apiVersion: v1, kind: PersistentVolume, metadata: {name: pv-one}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 10Gi}, storageClassName: local, csi: {driver: disk.example.com, volumeHandle: pv-one}, claimRef: {namespace: default, name: one}}, status: {phase: Bound}}
  - {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: two, namespace: default, annotations: {pv.kubernetes.io/bind-completed: 'yes'}}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, volumeName: pv-two, storageClassName: local}}
  - {apiVersion: v1, kind: PersistentVolume, metadata: {name: pv-two}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 10Gi}, storageClassName: local, csi: {driver: disk.example.com, volumeHandle: pv-two}, claimRef: {namespace: default, name: two}}, status: {phase: Bound}}
  - {apiVersion: v1, kind: Pod, metadata: {name: old, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}], volumes: [{name: v0, persistentVolumeClaim: {claimName: one}}], nodeName: n}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}], volumes: [{name: v0, persistentVolumeClaim: {claimName: two}}]}}
NoVolumeToBind:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: local}, provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer}
  - {apiVersion: v1, kind: PersistentVolume, metadata: {name: disk}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 10Gi}, storageClassName: local, local: {path: /mnt/disk}, nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [n]}]}]}}}, status: {phase: Available}}
  - {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: default}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 12Gi}}, storageClassName: local}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}], volumes: [{name: v0, persistentVolumeClaim: {claimName: data}}]}}
VolumeZoneMismatch:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n, topology.kubernetes.io/zone: a}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: v1, kind: Node, metadata: {name: other, labels: {kubernetes.io/hostname: other, topology.kubernetes.io/zone: b}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: old, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '4'}}}], nodeName: n}}
  - {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: default, annotations: {pv.kubernetes.io/bind-completed: 'yes'}}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, volumeName: pv-data, storageClassName: local}}
  - {apiVersion: v1, kind: PersistentVolume, metadata: {name: pv-data, labels: {topology.kubernetes.io/zone: a}}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 10Gi}, storageClassName: local, csi: {driver: disk.example.com, volumeHandle: pv-data}, claimRef: {namespace: default, name: data}}, status: {phase: Bound}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1'}}}], volumes: [{name: v0, persistentVolumeClaim: {claimName: data}}]}}
SpreadSkew:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n, topology.kubernetes.io/zone: a}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: v1, kind: Node, metadata: {name: small, labels: {kubernetes.io/hostname: small, topology.kubernetes.io/zone: b}}, status: {allocatable: {cpu: '0', memory: 8Gi, pods: '110'}, capacity: {cpu: '0', memory: 8Gi, pods: '110'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: old, namespace: default, labels: {app: web}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}], nodeName: n}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default, labels: {app: web}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1'}}}], topologySpreadConstraints: [{topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {app: web}}, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}]}}
PodAntiAffinity:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: old, namespace: default, labels: {app: web}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}], nodeName: n}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}], affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}]}}}}
DevicesUnavailable:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu}, spec: {selectors: [{cel: {expression: device.driver == "gpu.example.com"}}]}}
  - {apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: n}, spec: {driver: gpu.example.com, pool: {name: n, generation: 1, resourceSliceCount: 1}, devices: [{name: d0, attributes: {}, capacity: {memory: {value: 16Gi}}}, {name: d1, attributes: {}, capacity: {memory: {value: 16Gi}}}], nodeName: n}}
  - {apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: stuck, namespace: default}, spec: {devices: {requests: [{name: r0, exactly: {deviceClassName: gpu, count: 3}}]}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}], resourceClaims: [{name: c0, resourceClaimName: stuck}]}}
PodDeleted:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default, deletionTimestamp: '2025-01-01T00:00:00Z'}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}]}}
Preempted:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '3'}}}], nodeName: n}}
  - {apiVersion: v1, kind: Pod, metadata: {name: high, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '3'}}}], priority: 9}}
InvalidPod:
  live: true
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {aliyun.com/gpu-mem: '4', aliyun.com/gpu-core.percentage: '7'}, limits: {aliyun.com/gpu-mem: '4', aliyun.com/gpu-core.percentage: '7'}}}]}}
OtherScheduler:
  live: true
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default, uid: u, creationTimestamp: '2025-01-01T00:00:00Z'}, spec: {schedulerName: other, containers: [{name: main, image: 'app:1'}]}}
PluginSwitchedOff:
  config: {apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration, profiles: [{schedulerName: cranesched, plugins: {multiPoint: {disabled: [{name: Coscheduling}]}}}]}
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default, labels: {pod-group.scheduling.sigs.k8s.io/name: team, pod-group.scheduling.sigs.k8s.io/min-available: '1'}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1'}}}]}}
NoNodes:
  objects:
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}]}}
TooManyPods:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '1'}, capacity: {cpu: '4', memory: 8Gi, pods: '1'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: old, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}], nodeName: n}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}]}}
PodIPsExhausted:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}, conditions: [{type: SufficientIP, status: 'False'}]}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}]}}
NodeAffinityConflict:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}], affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [a]}, {key: metadata.name, operator: In, values: [b]}]}]}}}}}
EnforcedNodeAffinity:
  config: {apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration, profiles: [{schedulerName: cranesched, pluginConfig: [{name: NodeAffinity, args: {addedAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: In, values: [b]}]}]}}}}]}]}
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}]}}
NodeNotNamed:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: v1, kind: Node, metadata: {name: m, labels: {kubernetes.io/hostname: m}}, status: {allocatable: {cpu: '1', memory: 8Gi, pods: '110'}, capacity: {cpu: '1', memory: 8Gi, pods: '110'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '2'}}}], affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [m]}]}]}}}}}
VirtualNode:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: virtual, labels: {kubernetes.io/hostname: virtual, type: virtual-kubelet}}, spec: {taints: [{key: virtual-kubelet.io/provider, effect: NoSchedule, value: alibabacloud}]}, status: {allocatable: {cpu: '1000', memory: 4000Gi, pods: '110'}, capacity: {cpu: '1000', memory: 4000Gi, pods: '110'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default, annotations: {alibabacloud.com/burst-resource: ecs}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}], tolerations: [{operator: Exists}]}}
PodAffinity:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}], affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: db}}}]}}}}
ExistingPodAntiAffinity:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: old, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}], affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}]}}, nodeName: n}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default, labels: {app: web}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}]}}
SpreadLabelMissing:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default, labels: {app: web}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}], topologySpreadConstraints: [{topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {app: web}}, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}]}}
PoolBarred:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: a, labels: {kubernetes.io/hostname: a, pool: a}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: scheduling.alibabacloud.com/v1alpha1, kind: ResourcePolicy, metadata: {name: policy, namespace: default}, spec: {units: [{resource: ecs, nodeSelector: {pool: a}, podLabels: {tier: x}}], selector: {app: web}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default, labels: {app: web, tier: y}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}]}}
WaitingForPool:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: a, labels: {kubernetes.io/hostname: a, pool: a}}, status: {allocatable: {cpu: '1', memory: 8Gi, pods: '110'}, capacity: {cpu: '1', memory: 8Gi, pods: '110'}}}
  - {apiVersion: v1, kind: Node, metadata: {name: b, labels: {kubernetes.io/hostname: b, pool: b}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: scheduling.alibabacloud.com/v1alpha1, kind: ResourcePolicy, metadata: {name: policy, namespace: default}, spec: {units: [{resource: ecs, nodeSelector: {pool: a}, max: 5}, {resource: ecs, nodeSelector: {pool: b}}], selector: {app: web}, whenTryNextUnits: {policy: ExceedMax, timeout: 15m}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default, labels: {app: web}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '2'}}}]}}
PolicyLabelMissing:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: a, labels: {kubernetes.io/hostname: a, pool: a}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: scheduling.alibabacloud.com/v1alpha1, kind: ResourcePolicy, metadata: {name: policy, namespace: default}, spec: {units: [{resource: ecs, nodeSelector: {pool: a}, max: 1}], selector: {app: web}, matchLabelKeys: [x]}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default, labels: {app: web}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}]}}
QuotaInvalid:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: scheduling.sigs.k8s.io/v1beta1, kind: ElasticQuotaTree, metadata: {name: tree, namespace: kube-system}, spec: {root: {name: root, children: [{name: default, min: {cpu: 1}, max: {cpu: 2}, namespaces: [default]}], min: {cpu: 4}, max: {cpu: 4}}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default, labels: {quota.scheduling.alibabacloud.com/name: absent}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1'}}}]}}
GangUndeclared:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default, labels: {scheduling.x-k8s.io/pod-group: team}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}]}}
GangGroupTooLarge:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default, labels: {pod-group.scheduling.sigs.k8s.io/name: team, pod-group.scheduling.sigs.k8s.io/min-available: '1'}, annotations: {gang.scheduling.koordinator.sh/groups: '["default/team", "default/a", "default/g0", "default/g1", "default/g2", "default/g3", "default/g4", "default/g5", "default/g6", "default/g7", "default/g8", "default/g9", "default/g10", "default/g11", "default/g12", "default/g13", "default/g14", "default/g15", "default/g16", "default/g17", "default/g18", "default/g19", "default/g20", "default/g21", "default/g22", "default/g23", "default/g24", "default/g25", "default/g26", "default/g27", "default/g28", "default/g29", "default/g30", "default/g31", "default/g32", "default/g33", "default/g34", "default/g35", "default/g36", "default/g37", "default/g38", "default/g39", "default/g40", "default/g41", "default/g42", "default/g43", "default/g44", "default/g45", "default/g46", "default/g47", "default/g48", "default/g49", "default/g50", "default/g51", "default/g52", "default/g53", "default/g54", "default/g55", "default/g56", "default/g57", "default/g58", "default/g59", "default/g60", "default/g61", "default/g62", "default/g63", "default/g64", "default/g65", "default/g66", "default/g67", "default/g68", "default/g69", "default/g70", "default/g71", "default/g72", "default/g73", "default/g74", "default/g75", "default/g76", "default/g77", "default/g78", "default/g79", "default/g80", "default/g81", "default/g82", "default/g83", "default/g84", "default/g85", "default/g86", "default/g87", "default/g88", "default/g89", "default/g90", "default/g91", "default/g92", "default/g93", "default/g94", "default/g95", "default/g96", "default/g97"]'}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1'}}}]}}
  - {apiVersion: v1, kind: Pod, metadata: {name: a-0, namespace: default, labels: {pod-group.scheduling.sigs.k8s.io/name: a, pod-group.scheduling.sigs.k8s.io/min-available: '1'}, annotations: {gang.scheduling.koordinator.sh/groups: '["default/h0", "default/h1", "default/h2", "default/h3", "default/h4", "default/h5", "default/h6", "default/h7", "default/h8", "default/h9", "default/h10", "default/h11", "default/h12", "default/h13", "default/h14", "default/h15", "default/h16", "default/h17", "default/h18", "default/h19", "default/h20", "default/h21", "default/h22", "default/h23", "default/h24", "default/h25", "default/h26", "default/h27", "default/h28", "default/h29", "default/h30", "default/h31", "default/h32", "default/h33", "default/h34", "default/h35", "default/h36", "default/h37", "default/h38", "default/h39", "default/h40", "default/h41", "default/h42", "default/h43", "default/h44", "default/h45", "default/h46", "default/h47", "default/h48", "default/h49", "default/h50", "default/h51", "default/h52", "default/h53", "default/h54", "default/h55", "default/h56", "default/h57", "default/h58", "default/h59", "default/h60", "default/h61", "default/h62", "default/h63", "default/h64", "default/h65", "default/h66", "default/h67", "default/h68", "default/h69", "default/h70", "default/h71", "default/h72", "default/h73", "default/h74", "default/h75", "default/h76", "default/h77", "default/h78", "default/h79", "default/h80", "default/h81", "default/h82", "default/h83", "default/h84", "default/h85", "default/h86", "default/h87", "default/h88", "default/h89", "default/h90", "default/h91", "default/h92", "default/h93", "default/h94", "default/h95", "default/h96", "default/h97"]'}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1'}}}]}}
OutsideGangDomain:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default, labels: {pod-group.scheduling.sigs.k8s.io/name: team, pod-group.scheduling.sigs.k8s.io/min-available: '2'}, annotations: {alibabacloud.com/topology-aware-constraint: '{"required": {"topologies": [{"key": "rack"}]}}'}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1'}}}]}}
  - {apiVersion: v1, kind: Pod, metadata: {name: team-1, namespace: default, labels: {pod-group.scheduling.sigs.k8s.io/name: team, pod-group.scheduling.sigs.k8s.io/min-available: '2'}, annotations: {alibabacloud.com/topology-aware-constraint: '{"required": {"topologies": [{"key": "rack"}]}}'}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1'}}}]}}
LoadTooHigh:
  config: {apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration, profiles: [{schedulerName: cranesched, pluginConfig: [{name: LoadAwareScheduling, args: {}}]}]}
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: metrics.k8s.io/v1beta1, kind: NodeMetrics, metadata: {name: n}, timestamp: '2025-01-01T00:00:00Z', window: 30s, usage: {cpu: 3500m, memory: 1Gi}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1'}}}]}}
GpuCardsFull:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '64', memory: 256Gi, pods: '110', aliyun.com/gpu-mem: '32', aliyun.com/gpu-count: '2', aliyun.com/gpu-core.percentage: '200'}, capacity: {cpu: '64', memory: 256Gi, pods: '110', aliyun.com/gpu-mem: '32', aliyun.com/gpu-count: '2', aliyun.com/gpu-core.percentage: '200'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: old-0, namespace: default, annotations: {scheduler.framework.gpushare.allocation: '{"0":{"0":2}}', gpushare.alibabacloud.com/core-percentage: '{"0":{"0":60}}'}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {aliyun.com/gpu-mem: '2', aliyun.com/gpu-core.percentage: '60'}, limits: {aliyun.com/gpu-mem: '2', aliyun.com/gpu-core.percentage: '60'}}}], nodeName: n}}
  - {apiVersion: v1, kind: Pod, metadata: {name: old-1, namespace: default, annotations: {scheduler.framework.gpushare.allocation: '{"0":{"1":2}}', gpushare.alibabacloud.com/core-percentage: '{"0":{"1":60}}'}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {aliyun.com/gpu-mem: '2', aliyun.com/gpu-core.percentage: '60'}, limits: {aliyun.com/gpu-mem: '2', aliyun.com/gpu-core.percentage: '60'}}}], nodeName: n}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {aliyun.com/gpu-mem: '2', aliyun.com/gpu-core.percentage: '50'}, limits: {aliyun.com/gpu-mem: '2', aliyun.com/gpu-core.percentage: '50'}}}]}}
GpuCardsUnknown:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '64', memory: 256Gi, pods: '110', koordinator.sh/gpu: '200', koordinator.sh/gpu-core: '200', koordinator.sh/gpu-memory-ratio: '200', koordinator.sh/gpu-memory: 32Gi, nvidia.com/gpu: '2'}, capacity: {cpu: '64', memory: 256Gi, pods: '110', koordinator.sh/gpu: '200', koordinator.sh/gpu-core: '200', koordinator.sh/gpu-memory-ratio: '200', koordinator.sh/gpu-memory: 32Gi, nvidia.com/gpu: '2'}}}
  - {apiVersion: scheduling.koordinator.sh/v1alpha1, kind: Device, metadata: {name: n}, spec: {devices: [{type: gpu, id: GPU-n-0, minor: 0, health: true, resources: {koordinator.sh/gpu-memory: 16Gi}}, {type: gpu, id: GPU-n-1, minor: 1, health: true, resources: {koordinator.sh/gpu-memory: 16Gi}}]}}
  - {apiVersion: v1, kind: Pod, metadata: {name: old, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {nvidia.com/gpu: '1'}, limits: {nvidia.com/gpu: '1'}}}], nodeName: n}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {koordinator.sh/gpu-memory-ratio: '50'}, limits: {koordinator.sh/gpu-memory-ratio: '50'}}}]}}
GpuCountMissing:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110', aliyun.com/gpu-mem: '16'}, capacity: {cpu: '4', memory: 8Gi, pods: '110', aliyun.com/gpu-mem: '16'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {aliyun.com/gpu-mem: '4'}, limits: {aliyun.com/gpu-mem: '4'}}}]}}
GpuModeMismatch:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110', aliyun.com/gpu-mem: '16', aliyun.com/gpu-count: '1', aliyun.com/gpu: '1'}, capacity: {cpu: '4', memory: 8Gi, pods: '110', aliyun.com/gpu-mem: '16', aliyun.com/gpu-count: '1', aliyun.com/gpu: '1'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {aliyun.com/gpu: '1'}, limits: {aliyun.com/gpu: '1'}}}]}}
GpuSharingConflict:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '64', memory: 256Gi, pods: '110', aliyun.com/gpu-mem: '32', aliyun.com/gpu-count: '2', aliyun.com/gpu-core.percentage: '200'}, capacity: {cpu: '64', memory: 256Gi, pods: '110', aliyun.com/gpu-mem: '32', aliyun.com/gpu-count: '2', aliyun.com/gpu-core.percentage: '200'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: old, namespace: default, annotations: {ALIYUN_COM_GPU_MEM_IDX: '0'}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {aliyun.com/gpu-mem: '2'}, limits: {aliyun.com/gpu-mem: '2'}}}], nodeName: n}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {aliyun.com/gpu-mem: '2', aliyun.com/gpu-core.percentage: '50'}, limits: {aliyun.com/gpu-mem: '2', aliyun.com/gpu-core.percentage: '50'}}}]}}
GpuComputeNotShared:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n, ack.node.gpu.schedule: cgpu}}, status: {allocatable: {cpu: '64', memory: 256Gi, pods: '110', aliyun.com/gpu-mem: '32', aliyun.com/gpu-count: '2', aliyun.com/gpu-core.percentage: '200'}, capacity: {cpu: '64', memory: 256Gi, pods: '110', aliyun.com/gpu-mem: '32', aliyun.com/gpu-count: '2', aliyun.com/gpu-core.percentage: '200'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {aliyun.com/gpu-mem: '2', aliyun.com/gpu-core.percentage: '50'}, limits: {aliyun.com/gpu-mem: '2', aliyun.com/gpu-core.percentage: '50'}}}]}}
CpuTopologyMissing:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default, annotations: {cpuset-scheduler: 'true'}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '2'}, limits: {cpu: '2'}}}]}}
TooFewCpusToPin:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '32', memory: 8Gi, pods: '110'}, capacity: {cpu: '32', memory: 8Gi, pods: '110'}}}
  - {apiVersion: topology.node.k8s.io/v1alpha1, kind: NodeResourceTopology, metadata: {name: n, annotations: {node.koordinator.sh/cpu-topology: '{"detail": [{"id": 0, "core": 0, "socket": 0, "node": 0}, {"id": 1, "core": 1, "socket": 0, "node": 0}, {"id": 2, "core": 2, "socket": 0, "node": 0}, {"id": 3, "core": 3, "socket": 0, "node": 0}, {"id": 4, "core": 0, "socket": 1, "node": 1}, {"id": 5, "core": 1, "socket": 1, "node": 1}, {"id": 6, "core": 2, "socket": 1, "node": 1}, {"id": 7, "core": 3, "socket": 1, "node": 1}, {"id": 8, "core": 0, "socket": 0, "node": 0}, {"id": 9, "core": 1, "socket": 0, "node": 0}, {"id": 10, "core": 2, "socket": 0, "node": 0}, {"id": 11, "core": 3, "socket": 0, "node": 0}, {"id": 12, "core": 0, "socket": 1, "node": 1}, {"id": 13, "core": 1, "socket": 1, "node": 1}, {"id": 14, "core": 2, "socket": 1, "node": 1}, {"id": 15, "core": 3, "socket": 1, "node": 1}]}', node.koordinator.sh/reservation: '{"reservedCPUs": ""}'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default, annotations: {cpuset-scheduler: 'true'}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '20'}, limits: {cpu: '20'}}}]}}
TooFewFreeCpus:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '32', memory: 8Gi, pods: '110'}, capacity: {cpu: '32', memory: 8Gi, pods: '110'}}}
  - {apiVersion: topology.node.k8s.io/v1alpha1, kind: NodeResourceTopology, metadata: {name: n, annotations: {node.koordinator.sh/cpu-topology: '{"detail": [{"id": 0, "core": 0, "socket": 0, "node": 0}, {"id": 1, "core": 1, "socket": 0, "node": 0}, {"id": 2, "core": 2, "socket": 0, "node": 0}, {"id": 3, "core": 3, "socket": 0, "node": 0}, {"id": 4, "core": 0, "socket": 1, "node": 1}, {"id": 5, "core": 1, "socket": 1, "node": 1}, {"id": 6, "core": 2, "socket": 1, "node": 1}, {"id": 7, "core": 3, "socket": 1, "node": 1}, {"id": 8, "core": 0, "socket": 0, "node": 0}, {"id": 9, "core": 1, "socket": 0, "node": 0}, {"id": 10, "core": 2, "socket": 0, "node": 0}, {"id": 11, "core": 3, "socket": 0, "node": 0}, {"id": 12, "core": 0, "socket": 1, "node": 1}, {"id": 13, "core": 1, "socket": 1, "node": 1}, {"id": 14, "core": 2, "socket": 1, "node": 1}, {"id": 15, "core": 3, "socket": 1, "node": 1}]}', node.koordinator.sh/reservation: '{"reservedCPUs": ""}'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: old, namespace: default, annotations: {cpuset-scheduler: 'true', scheduling.koordinator.sh/resource-status: '{"cpuset":"0-11"}'}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '12'}, limits: {cpu: '12'}}}], nodeName: n}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default, annotations: {cpuset-scheduler: 'true'}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '6'}, limits: {cpu: '6'}}}]}}
CpuBindPolicyMismatch:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n, node.koordinator.sh/cpu-bind-policy: FullPCPUsOnly}}, status: {allocatable: {cpu: '16', memory: 8Gi, pods: '110'}, capacity: {cpu: '16', memory: 8Gi, pods: '110'}}}
  - {apiVersion: topology.node.k8s.io/v1alpha1, kind: NodeResourceTopology, metadata: {name: n, annotations: {node.koordinator.sh/cpu-topology: '{"detail": [{"id": 0, "core": 0, "socket": 0, "node": 0}, {"id": 1, "core": 1, "socket": 0, "node": 0}, {"id": 2, "core": 2, "socket": 0, "node": 0}, {"id": 3, "core": 3, "socket": 0, "node": 0}, {"id": 4, "core": 0, "socket": 1, "node": 1}, {"id": 5, "core": 1, "socket": 1, "node": 1}, {"id": 6, "core": 2, "socket": 1, "node": 1}, {"id": 7, "core": 3, "socket": 1, "node": 1}, {"id": 8, "core": 0, "socket": 0, "node": 0}, {"id": 9, "core": 1, "socket": 0, "node": 0}, {"id": 10, "core": 2, "socket": 0, "node": 0}, {"id": 11, "core": 3, "socket": 0, "node": 0}, {"id": 12, "core": 0, "socket": 1, "node": 1}, {"id": 13, "core": 1, "socket": 1, "node": 1}, {"id": 14, "core": 2, "socket": 1, "node": 1}, {"id": 15, "core": 3, "socket": 1, "node": 1}]}', node.koordinator.sh/reservation: '{"reservedCPUs": ""}'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default, labels: {koordinator.sh/qosClass: LSR}, annotations: {scheduling.koordinator.sh/resource-spec: '{"requiredCPUBindPolicy": "SpreadByPCPUs"}'}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '2'}}}]}}
CpuBindPolicyUnmet:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '16', memory: 8Gi, pods: '110'}, capacity: {cpu: '16', memory: 8Gi, pods: '110'}}}
  - {apiVersion: topology.node.k8s.io/v1alpha1, kind: NodeResourceTopology, metadata: {name: n, annotations: {node.koordinator.sh/cpu-topology: '{"detail": [{"id": 0, "core": 0, "socket": 0, "node": 0}, {"id": 1, "core": 1, "socket": 0, "node": 0}, {"id": 2, "core": 2, "socket": 0, "node": 0}, {"id": 3, "core": 3, "socket": 0, "node": 0}, {"id": 4, "core": 0, "socket": 1, "node": 1}, {"id": 5, "core": 1, "socket": 1, "node": 1}, {"id": 6, "core": 2, "socket": 1, "node": 1}, {"id": 7, "core": 3, "socket": 1, "node": 1}, {"id": 8, "core": 0, "socket": 0, "node": 0}, {"id": 9, "core": 1, "socket": 0, "node": 0}, {"id": 10, "core": 2, "socket": 0, "node": 0}, {"id": 11, "core": 3, "socket": 0, "node": 0}, {"id": 12, "core": 0, "socket": 1, "node": 1}, {"id": 13, "core": 1, "socket": 1, "node": 1}, {"id": 14, "core": 2, "socket": 1, "node": 1}, {"id": 15, "core": 3, "socket": 1, "node": 1}]}', node.koordinator.sh/reservation: '{"reservedCPUs": ""}'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default, labels: {koordinator.sh/qosClass: LSR}, annotations: {scheduling.koordinator.sh/resource-spec: '{"requiredCPUBindPolicy": "SpreadByPCPUs"}'}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '10'}}}]}}
NumaPolicyMismatch:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n, node.koordinator.sh/numa-topology-policy: Restricted}}, status: {allocatable: {cpu: '16', memory: 8Gi, pods: '110'}, capacity: {cpu: '16', memory: 8Gi, pods: '110'}}}
  - {apiVersion: topology.node.k8s.io/v1alpha1, kind: NodeResourceTopology, metadata: {name: n, annotations: {node.koordinator.sh/cpu-topology: '{"detail": [{"id": 0, "core": 0, "socket": 0, "node": 0}, {"id": 1, "core": 1, "socket": 0, "node": 0}, {"id": 2, "core": 2, "socket": 0, "node": 0}, {"id": 3, "core": 3, "socket": 0, "node": 0}, {"id": 4, "core": 0, "socket": 1, "node": 1}, {"id": 5, "core": 1, "socket": 1, "node": 1}, {"id": 6, "core": 2, "socket": 1, "node": 1}, {"id": 7, "core": 3, "socket": 1, "node": 1}, {"id": 8, "core": 0, "socket": 0, "node": 0}, {"id": 9, "core": 1, "socket": 0, "node": 0}, {"id": 10, "core": 2, "socket": 0, "node": 0}, {"id": 11, "core": 3, "socket": 0, "node": 0}, {"id": 12, "core": 0, "socket": 1, "node": 1}, {"id": 13, "core": 1, "socket": 1, "node": 1}, {"id": 14, "core": 2, "socket": 1, "node": 1}, {"id": 15, "core": 3, "socket": 1, "node": 1}]}', node.koordinator.sh/reservation: '{"reservedCPUs": ""}'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default, annotations: {cpuset-scheduler: required, scheduling.alibabacloud.com/numa-topology-spec: '{"numaTopologyPolicy": "SingleNUMANode", "singleNUMANodeExclusive": null}'}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '2'}, limits: {cpu: '2'}}}]}}
GpuNumaUnknown:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n, ack.node.gpu.schedule: topology}}, status: {allocatable: {cpu: '16', memory: 8Gi, pods: '110', aliyun.com/gpu: '2'}, capacity: {cpu: '16', memory: 8Gi, pods: '110', aliyun.com/gpu: '2'}}}
  - {apiVersion: topology.node.k8s.io/v1alpha1, kind: NodeResourceTopology, metadata: {name: n, annotations: {node.koordinator.sh/cpu-topology: '{"detail": [{"id": 0, "core": 0, "socket": 0, "node": 0}, {"id": 1, "core": 1, "socket": 0, "node": 0}, {"id": 2, "core": 2, "socket": 0, "node": 0}, {"id": 3, "core": 3, "socket": 0, "node": 0}, {"id": 4, "core": 0, "socket": 1, "node": 1}, {"id": 5, "core": 1, "socket": 1, "node": 1}, {"id": 6, "core": 2, "socket": 1, "node": 1}, {"id": 7, "core": 3, "socket": 1, "node": 1}, {"id": 8, "core": 0, "socket": 0, "node": 0}, {"id": 9, "core": 1, "socket": 0, "node": 0}, {"id": 10, "core": 2, "socket": 0, "node": 0}, {"id": 11, "core": 3, "socket": 0, "node": 0}, {"id": 12, "core": 0, "socket": 1, "node": 1}, {"id": 13, "core": 1, "socket": 1, "node": 1}, {"id": 14, "core": 2, "socket": 1, "node": 1}, {"id": 15, "core": 3, "socket": 1, "node": 1}]}', node.koordinator.sh/reservation: '{"reservedCPUs": ""}'}}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: links-n, namespace: kube-system, labels: {ack.node.gpu.schedule: topology, nodename: n}}, data: {bandwidth: '[[0, 1], [1, 0]]', devices: '{"0": "Healthy", "1": "Healthy"}'}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default, annotations: {cpuset-scheduler: required, scheduling.alibabacloud.com/numa-topology-spec: '{"numaTopologyPolicy": "SingleNUMANode", "singleNUMANodeExclusive": null}'}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '2', aliyun.com/gpu: '1'}, limits: {cpu: '2', aliyun.com/gpu: '1'}}}]}}
VolumeClaimMissing:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}], volumes: [{name: v0, persistentVolumeClaim: {claimName: data}}]}}
VolumeClaimUnbound:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: standard}, provisioner: disk.example.com, volumeBindingMode: Immediate}
  - {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: default, uid: u, creationTimestamp: '2025-01-01T00:00:00Z'}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, storageClassName: standard}, status: {phase: Pending}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}], volumes: [{name: v0, persistentVolumeClaim: {claimName: data}}]}}
VolumeClaimDeleted:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: local}, provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer}
  - {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: default, deletionTimestamp: '2025-01-01T00:00:00Z'}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, storageClassName: local}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}], volumes: [{name: v0, persistentVolumeClaim: {claimName: data}}]}}
VolumeClaimNotOwned:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: local}, provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer}
  - {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: stuck-scratch, namespace: default}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, storageClassName: local}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}], volumes: [{name: scratch, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, storageClassName: local}}}}]}}
VolumeClaimInvalid:
  live: true
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: local}, provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer}
  - {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: default}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, selector: {matchExpressions: [{key: a, operator: In, values: []}]}, storageClassName: local}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}], volumes: [{name: v0, persistentVolumeClaim: {claimName: data}}]}}
VolumeMissing:
  live: true
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: default, annotations: {pv.kubernetes.io/bind-completed: 'yes'}}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, volumeName: absent, storageClassName: local}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}], volumes: [{name: v0, persistentVolumeClaim: {claimName: data}}]}}
VolumeInvalid:
  live: true
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: default, annotations: {pv.kubernetes.io/bind-completed: 'yes'}}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, volumeName: pv-data, storageClassName: local}}
  - {apiVersion: v1, kind: PersistentVolume, metadata: {name: pv-data, annotations: {csi.alibabacloud.com/volume-topology: '{'}}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 10Gi}, storageClassName: local, csi: {driver: disk.example.com, volumeHandle: pv-data}, claimRef: {namespace: default, name: data}}, status: {phase: Bound}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}], volumes: [{name: v0, persistentVolumeClaim: {claimName: data}}]}}
VolumeNodeAffinity:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: default, annotations: {pv.kubernetes.io/bind-completed: 'yes'}}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, volumeName: pv-data, storageClassName: local}}
  - {apiVersion: v1, kind: PersistentVolume, metadata: {name: pv-data}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 10Gi}, storageClassName: local, local: {path: /mnt/pv-data}, claimRef: {namespace: default, name: data}, nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [other]}]}]}}}, status: {phase: Bound}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}], volumes: [{name: v0, persistentVolumeClaim: {claimName: data}}]}}
InsufficientStorage:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: standard}, provisioner: disk.example.com, volumeBindingMode: WaitForFirstConsumer}
  - {apiVersion: storage.k8s.io/v1, kind: CSIDriver, metadata: {name: disk.example.com}, spec: {storageCapacity: true}}
  - {apiVersion: storage.k8s.io/v1, kind: CSIStorageCapacity, metadata: {name: c, namespace: default}, storageClassName: standard, capacity: 1Gi, nodeTopology: {matchLabels: {kubernetes.io/hostname: n}}}
  - {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: default}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 5Gi}}, storageClassName: standard}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}], volumes: [{name: v0, persistentVolumeClaim: {claimName: data}}]}}
DiskInUse:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: old, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}], volumes: [{name: d, gcePersistentDisk: {pdName: d}}], nodeName: n}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}], volumes: [{name: d, gcePersistentDisk: {pdName: d}}]}}
DiskTypeUnsupported:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n, node.csi.alibabacloud.com/disktype.cloud_ssd: available}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: standard}, provisioner: diskplugin.csi.alibabacloud.com, volumeBindingMode: WaitForFirstConsumer, parameters: {type: cloud_essd}}
  - {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: default}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, storageClassName: standard}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}], volumes: [{name: v0, persistentVolumeClaim: {claimName: data}}]}}
DeviceClaimMissing:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu}, spec: {selectors: [{cel: {expression: device.driver == "gpu.example.com"}}]}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}], resourceClaims: [{name: c0, resourceClaimName: absent}]}}
DeviceClaimInvalid:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu}, spec: {selectors: [{cel: {expression: device.driver == "gpu.example.com"}}]}}
  - {apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: n}, spec: {driver: gpu.example.com, pool: {name: n, generation: 1, resourceSliceCount: 1}, devices: [{name: d0, attributes: {}, capacity: {memory: {value: 16Gi}}}], nodeName: n}}
  - {apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: stuck, namespace: default}, spec: {devices: {requests: [{name: r0, exactly: {deviceClassName: gpu, selectors: [{cel: {expression: 1 +}}], count: 1}}]}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}], resourceClaims: [{name: c0, resourceClaimName: stuck}]}}
DeviceClaimFull:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu}, spec: {selectors: [{cel: {expression: device.driver == "gpu.example.com"}}]}}
  - {apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: n}, spec: {driver: gpu.example.com, pool: {name: n, generation: 1, resourceSliceCount: 1}, devices: [{name: d0, attributes: {}, capacity: {memory: {value: 16Gi}}}], nodeName: n}}
  - {apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: c, namespace: default}, spec: {devices: {requests: [{name: r0, exactly: {deviceClassName: gpu, count: 1}}]}}, status: {allocation: {devices: {results: [{request: r0, driver: gpu.example.com, pool: n, device: d0}]}, nodeSelector: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [n]}]}]}}, reservedFor: [{resource: pods, name: p0, uid: p0}, {resource: pods, name: p1, uid: p1}, {resource: pods, name: p2, uid: p2}, {resource: pods, name: p3, uid: p3}, {resource: pods, name: p4, uid: p4}, {resource: pods, name: p5, uid: p5}, {resource: pods, name: p6, uid: p6}, {resource: pods, name: p7, uid: p7}, {resource: pods, name: p8, uid: p8}, {resource: pods, name: p9, uid: p9}, {resource: pods, name: p10, uid: p10}, {resource: pods, name: p11, uid: p11}, {resource: pods, name: p12, uid: p12}, {resource: pods, name: p13, uid: p13}, {resource: pods, name: p14, uid: p14}, {resource: pods, name: p15, uid: p15}, {resource: pods, name: p16, uid: p16}, {resource: pods, name: p17, uid: p17}, {resource: pods, name: p18, uid: p18}, {resource: pods, name: p19, uid: p19}, {resource: pods, name: p20, uid: p20}, {resource: pods, name: p21, uid: p21}, {resource: pods, name: p22, uid: p22}, {resource: pods, name: p23, uid: p23}, {resource: pods, name: p24, uid: p24}, {resource: pods, name: p25, uid: p25}, {resource: pods, name: p26, uid: p26}, {resource: pods, name: p27, uid: p27}, {resource: pods, name: p28, uid: p28}, {resource: pods, name: p29, uid: p29}, {resource: pods, name: p30, uid: p30}, {resource: pods, name: p31, uid: p31}, {resource: pods, name: p32, uid: p32}, {resource: pods, name: p33, uid: p33}, {resource: pods, name: p34, uid: p34}, {resource: pods, name: p35, uid: p35}, {resource: pods, name: p36, uid: p36}, {resource: pods, name: p37, uid: p37}, {resource: pods, name: p38, uid: p38}, {resource: pods, name: p39, uid: p39}, {resource: pods, name: p40, uid: p40}, {resource: pods, name: p41, uid: p41}, {resource: pods, name: p42, uid: p42}, {resource: pods, name: p43, uid: p43}, {resource: pods, name: p44, uid: p44}, {resource: pods, name: p45, uid: p45}, {resource: pods, name: p46, uid: p46}, {resource: pods, name: p47, uid: p47}, {resource: pods, name: p48, uid: p48}, {resource: pods, name: p49, uid: p49}, {resource: pods, name: p50, uid: p50}, {resource: pods, name: p51, uid: p51}, {resource: pods, name: p52, uid: p52}, {resource: pods, name: p53, uid: p53}, {resource: pods, name: p54, uid: p54}, {resource: pods, name: p55, uid: p55}, {resource: pods, name: p56, uid: p56}, {resource: pods, name: p57, uid: p57}, {resource: pods, name: p58, uid: p58}, {resource: pods, name: p59, uid: p59}, {resource: pods, name: p60, uid: p60}, {resource: pods, name: p61, uid: p61}, {resource: pods, name: p62, uid: p62}, {resource: pods, name: p63, uid: p63}, {resource: pods, name: p64, uid: p64}, {resource: pods, name: p65, uid: p65}, {resource: pods, name: p66, uid: p66}, {resource: pods, name: p67, uid: p67}, {resource: pods, name: p68, uid: p68}, {resource: pods, name: p69, uid: p69}, {resource: pods, name: p70, uid: p70}, {resource: pods, name: p71, uid: p71}, {resource: pods, name: p72, uid: p72}, {resource: pods, name: p73, uid: p73}, {resource: pods, name: p74, uid: p74}, {resource: pods, name: p75, uid: p75}, {resource: pods, name: p76, uid: p76}, {resource: pods, name: p77, uid: p77}, {resource: pods, name: p78, uid: p78}, {resource: pods, name: p79, uid: p79}, {resource: pods, name: p80, uid: p80}, {resource: pods, name: p81, uid: p81}, {resource: pods, name: p82, uid: p82}, {resource: pods, name: p83, uid: p83}, {resource: pods, name: p84, uid: p84}, {resource: pods, name: p85, uid: p85}, {resource: pods, name: p86, uid: p86}, {resource: pods, name: p87, uid: p87}, {resource: pods, name: p88, uid: p88}, {resource: pods, name: p89, uid: p89}, {resource: pods, name: p90, uid: p90}, {resource: pods, name: p91, uid: p91}, {resource: pods, name: p92, uid: p92}, {resource: pods, name: p93, uid: p93}, {resource: pods, name: p94, uid: p94}, {resource: pods, name: p95, uid: p95}, {resource: pods, name: p96, uid: p96}, {resource: pods, name: p97, uid: p97}, {resource: pods, name: p98, uid: p98}, {resource: pods, name: p99, uid: p99}, {resource: pods, name: p100, uid: p100}, {resource: pods, name: p101, uid: p101}, {resource: pods, name: p102, uid: p102}, {resource: pods, name: p103, uid: p103}, {resource: pods, name: p104, uid: p104}, {resource: pods, name: p105, uid: p105}, {resource: pods, name: p106, uid: p106}, {resource: pods, name: p107, uid: p107}, {resource: pods, name: p108, uid: p108}, {resource: pods, name: p109, uid: p109}, {resource: pods, name: p110, uid: p110}, {resource: pods, name: p111, uid: p111}, {resource: pods, name: p112, uid: p112}, {resource: pods, name: p113, uid: p113}, {resource: pods, name: p114, uid: p114}, {resource: pods, name: p115, uid: p115}, {resource: pods, name: p116, uid: p116}, {resource: pods, name: p117, uid: p117}, {resource: pods, name: p118, uid: p118}, {resource: pods, name: p119, uid: p119}, {resource: pods, name: p120, uid: p120}, {resource: pods, name: p121, uid: p121}, {resource: pods, name: p122, uid: p122}, {resource: pods, name: p123, uid: p123}, {resource: pods, name: p124, uid: p124}, {resource: pods, name: p125, uid: p125}, {resource: pods, name: p126, uid: p126}, {resource: pods, name: p127, uid: p127}, {resource: pods, name: p128, uid: p128}, {resource: pods, name: p129, uid: p129}, {resource: pods, name: p130, uid: p130}, {resource: pods, name: p131, uid: p131}, {resource: pods, name: p132, uid: p132}, {resource: pods, name: p133, uid: p133}, {resource: pods, name: p134, uid: p134}, {resource: pods, name: p135, uid: p135}, {resource: pods, name: p136, uid: p136}, {resource: pods, name: p137, uid: p137}, {resource: pods, name: p138, uid: p138}, {resource: pods, name: p139, uid: p139}, {resource: pods, name: p140, uid: p140}, {resource: pods, name: p141, uid: p141}, {resource: pods, name: p142, uid: p142}, {resource: pods, name: p143, uid: p143}, {resource: pods, name: p144, uid: p144}, {resource: pods, name: p145, uid: p145}, {resource: pods, name: p146, uid: p146}, {resource: pods, name: p147, uid: p147}, {resource: pods, name: p148, uid: p148}, {resource: pods, name: p149, uid: p149}, {resource: pods, name: p150, uid: p150}, {resource: pods, name: p151, uid: p151}, {resource: pods, name: p152, uid: p152}, {resource: pods, name: p153, uid: p153}, {resource: pods, name: p154, uid: p154}, {resource: pods, name: p155, uid: p155}, {resource: pods, name: p156, uid: p156}, {resource: pods, name: p157, uid: p157}, {resource: pods, name: p158, uid: p158}, {resource: pods, name: p159, uid: p159}, {resource: pods, name: p160, uid: p160}, {resource: pods, name: p161, uid: p161}, {resource: pods, name: p162, uid: p162}, {resource: pods, name: p163, uid: p163}, {resource: pods, name: p164, uid: p164}, {resource: pods, name: p165, uid: p165}, {resource: pods, name: p166, uid: p166}, {resource: pods, name: p167, uid: p167}, {resource: pods, name: p168, uid: p168}, {resource: pods, name: p169, uid: p169}, {resource: pods, name: p170, uid: p170}, {resource: pods, name: p171, uid: p171}, {resource: pods, name: p172, uid: p172}, {resource: pods, name: p173, uid: p173}, {resource: pods, name: p174, uid: p174}, {resource: pods, name: p175, uid: p175}, {resource: pods, name: p176, uid: p176}, {resource: pods, name: p177, uid: p177}, {resource: pods, name: p178, uid: p178}, {resource: pods, name: p179, uid: p179}, {resource: pods, name: p180, uid: p180}, {resource: pods, name: p181, uid: p181}, {resource: pods, name: p182, uid: p182}, {resource: pods, name: p183, uid: p183}, {resource: pods, name: p184, uid: p184}, {resource: pods, name: p185, uid: p185}, {resource: pods, name: p186, uid: p186}, {resource: pods, name: p187, uid: p187}, {resource: pods, name: p188, uid: p188}, {resource: pods, name: p189, uid: p189}, {resource: pods, name: p190, uid: p190}, {resource: pods, name: p191, uid: p191}, {resource: pods, name: p192, uid: p192}, {resource: pods, name: p193, uid: p193}, {resource: pods, name: p194, uid: p194}, {resource: pods, name: p195, uid: p195}, {resource: pods, name: p196, uid: p196}, {resource: pods, name: p197, uid: p197}, {resource: pods, name: p198, uid: p198}, {resource: pods, name: p199, uid: p199}, {resource: pods, name: p200, uid: p200}, {resource: pods, name: p201, uid: p201}, {resource: pods, name: p202, uid: p202}, {resource: pods, name: p203, uid: p203}, {resource: pods, name: p204, uid: p204}, {resource: pods, name: p205, uid: p205}, {resource: pods, name: p206, uid: p206}, {resource: pods, name: p207, uid: p207}, {resource: pods, name: p208, uid: p208}, {resource: pods, name: p209, uid: p209}, {resource: pods, name: p210, uid: p210}, {resource: pods, name: p211, uid: p211}, {resource: pods, name: p212, uid: p212}, {resource: pods, name: p213, uid: p213}, {resource: pods, name: p214, uid: p214}, {resource: pods, name: p215, uid: p215}, {resource: pods, name: p216, uid: p216}, {resource: pods, name: p217, uid: p217}, {resource: pods, name: p218, uid: p218}, {resource: pods, name: p219, uid: p219}, {resource: pods, name: p220, uid: p220}, {resource: pods, name: p221, uid: p221}, {resource: pods, name: p222, uid: p222}, {resource: pods, name: p223, uid: p223}, {resource: pods, name: p224, uid: p224}, {resource: pods, name: p225, uid: p225}, {resource: pods, name: p226, uid: p226}, {resource: pods, name: p227, uid: p227}, {resource: pods, name: p228, uid: p228}, {resource: pods, name: p229, uid: p229}, {resource: pods, name: p230, uid: p230}, {resource: pods, name: p231, uid: p231}, {resource: pods, name: p232, uid: p232}, {resource: pods, name: p233, uid: p233}, {resource: pods, name: p234, uid: p234}, {resource: pods, name: p235, uid: p235}, {resource: pods, name: p236, uid: p236}, {resource: pods, name: p237, uid: p237}, {resource: pods, name: p238, uid: p238}, {resource: pods, name: p239, uid: p239}, {resource: pods, name: p240, uid: p240}, {resource: pods, name: p241, uid: p241}, {resource: pods, name: p242, uid: p242}, {resource: pods, name: p243, uid: p243}, {resource: pods, name: p244, uid: p244}, {resource: pods, name: p245, uid: p245}, {resource: pods, name: p246, uid: p246}, {resource: pods, name: p247, uid: p247}, {resource: pods, name: p248, uid: p248}, {resource: pods, name: p249, uid: p249}, {resource: pods, name: p250, uid: p250}, {resource: pods, name: p251, uid: p251}, {resource: pods, name: p252, uid: p252}, {resource: pods, name: p253, uid: p253}, {resource: pods, name: p254, uid: p254}, {resource: pods, name: p255, uid: p255}]}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}], resourceClaims: [{name: c0, resourceClaimName: c}]}}
DeviceClaimElsewhere:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu}, spec: {selectors: [{cel: {expression: device.driver == "gpu.example.com"}}]}}
  - {apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: m}, spec: {driver: gpu.example.com, pool: {name: m, generation: 1, resourceSliceCount: 1}, devices: [{name: d0, attributes: {}, capacity: {memory: {value: 16Gi}}}], nodeName: m}}
  - {apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: c, namespace: default}, spec: {devices: {requests: [{name: r0, exactly: {deviceClassName: gpu, count: 1}}]}}, status: {allocation: {devices: {results: [{request: r0, driver: gpu.example.com, pool: m, device: d0}]}, nodeSelector: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [m]}]}]}}, reservedFor: [{resource: pods, name: old, uid: old}]}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}], resourceClaims: [{name: c0, resourceClaimName: c}]}}
DeviceClassMissing:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: n}, spec: {driver: gpu.example.com, pool: {name: n, generation: 1, resourceSliceCount: 1}, devices: [{name: d0, attributes: {}, capacity: {memory: {value: 16Gi}}}], nodeName: n}}
  - {apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: stuck, namespace: default}, spec: {devices: {requests: [{name: r0, exactly: {deviceClassName: gpu, count: 1}}]}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}], resourceClaims: [{name: c0, resourceClaimName: stuck}]}}
DevicePoolInvalid:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu}, spec: {selectors: [{cel: {expression: device.driver == "gpu.example.com"}}]}}
  - {apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: n}, spec: {driver: gpu.example.com, pool: {name: n, generation: 1, resourceSliceCount: 2}, devices: [{name: d0, attributes: {}, capacity: {memory: {value: 16Gi}}}], nodeName: n}}
  - {apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: stuck, namespace: default}, spec: {devices: {requests: [{name: r0, exactly: {deviceClassName: gpu, allocationMode: All}}]}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}], resourceClaims: [{name: c0, resourceClaimName: stuck}]}}
DeviceFeatureUnsupported:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu}, spec: {selectors: [{cel: {expression: device.driver == "gpu.example.com"}}]}}
  - {apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: n}, spec: {driver: gpu.example.com, pool: {name: n, generation: 1, resourceSliceCount: 1}, devices: [{name: d0, attributes: {}, capacity: {memory: {value: 16Gi}}, bindingConditions: [Ready], bindingFailureConditions: [Failed]}], nodeName: n}}
  - {apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: stuck, namespace: default}, spec: {devices: {requests: [{name: r0, exactly: {deviceClassName: gpu, count: 1}}]}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}], resourceClaims: [{name: c0, resourceClaimName: stuck}]}}
keys of a placed pod:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: a, labels: {kubernetes.io/hostname: a, pool: a}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: v1, kind: Node, metadata: {name: b, labels: {kubernetes.io/hostname: b, pool: b}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: scheduling.crane.io/v1alpha1, kind: PlacementPolicy, metadata: {name: policy}, spec: {nodeGroups: [{name: a, priority: 2, nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: In, values: [a]}]}]}, {name: b, priority: 1, nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: In, values: [b]}]}]}], targets: {podSelectors: [{matchExpressions: [{key: app, operator: In, values: [web]}]}]}}}
  - {apiVersion: scheduling.sigs.k8s.io/v1beta1, kind: ElasticQuotaTree, metadata: {name: tree, namespace: kube-system}, spec: {root: {name: root, children: [{name: default, min: {cpu: 2}, max: {cpu: 4}, namespaces: [default]}], min: {cpu: 4}, max: {cpu: 4}}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default, labels: {app: web}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: web, controller: true}]}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1'}}}], nodeName: a}}
keys of a pod that fits:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1'}}}]}}
keys of a preemptor:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: low, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '2'}}}], nodeName: n}}
  - {apiVersion: v1, kind: Pod, metadata: {name: leaving, namespace: default, deletionTimestamp: '2025-01-01T00:00:00Z'}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '2'}}}], nodeName: n}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '4'}}}], priority: 9}}
keys of a blocked pod:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: old, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '3'}}}], nodeName: n}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: 1400m}}}]}, status: {conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable, message: no room}]}}
keys of a pod over its quota:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110', nvidia.com/gpu: '4'}, capacity: {cpu: '4', memory: 8Gi, pods: '110', nvidia.com/gpu: '4'}}}
  - {apiVersion: scheduling.sigs.k8s.io/v1beta1, kind: ElasticQuotaTree, metadata: {name: tree, namespace: kube-system}, spec: {root: {name: root, children: [{name: default, min: {}, max: {nvidia.com/gpu: '1'}, namespaces: [default]}]}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: old, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {nvidia.com/gpu: '1'}, limits: {nvidia.com/gpu: '1'}}}], nodeName: n}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {nvidia.com/gpu: '1'}, limits: {nvidia.com/gpu: '1'}}}]}}
keys of a pod whose pool is full:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: a, labels: {kubernetes.io/hostname: a, pool: a}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: scheduling.alibabacloud.com/v1alpha1, kind: ResourcePolicy, metadata: {name: policy, namespace: default}, spec: {units: [{resource: ecs, nodeSelector: {pool: a}, max: 1}], selector: {app: web}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: old, namespace: default, labels: {app: web}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}], nodeName: a}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default, labels: {app: web}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}]}}
keys of a gang's member:
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: scheduling.x-k8s.io/v1alpha1, kind: PodGroup, metadata: {name: team, namespace: default}, spec: {minMember: 3}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default, labels: {scheduling.x-k8s.io/pod-group: team}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '2'}}}]}}
  - {apiVersion: v1, kind: Pod, metadata: {name: team-1, namespace: default, labels: {scheduling.x-k8s.io/pod-group: team}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '2'}}}]}}
  - {apiVersion: v1, kind: Pod, metadata: {name: team-2, namespace: default, labels: {scheduling.x-k8s.io/pod-group: team}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '2'}}}]}}
DeploymentNotSeen:
  live: true
  objects:
  - {apiVersion: v1, kind: Node, metadata: {name: a, labels: {kubernetes.io/hostname: a, pool: a}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
  - {apiVersion: scheduling.crane.io/v1alpha1, kind: PlacementPolicy, metadata: {name: policy}, spec: {nodeGroups: [{name: a, priority: 0, nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: In, values: [a]}]}]}], targets: {workloadRefs: [{kind: Deployment, matchExpressions: [{key: app, operator: In, values: [web]}]}]}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: stuck, namespace: default, labels: {app: web, pod-template-hash: '1'}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-1, uid: web-1, controller: true}], creationTimestamp: '2100-01-01T00:00:00Z'}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1'}]}}
