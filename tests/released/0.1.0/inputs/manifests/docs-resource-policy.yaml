apiVersion: scheduling.alibabacloud.com/v1alpha1
kind: ResourcePolicy
metadata: {name: web, namespace: shop}
spec:
  selector: {app: web}
  matchLabelKeys: [pod-template-hash]
  whenTryNextUnits: {policy: TimeoutOrExceedMax, timeout: 2m}
  units:
  - {resource: ecs, nodeSelector: {billing: prepaid}, max: 20}
  - {resource: eci, podLabels: {tier: burst}}
--- {apiVersion: v1, kind: Node, metadata: {name: prepaid, labels: {kubernetes.io/hostname: prepaid, billing: prepaid}}, status: {allocatable: {cpu: '64', memory: 8Gi, pods: '110'}, capacity: {cpu: '64', memory: 8Gi, pods: '110'}}}
--- {apiVersion: v1, kind: Node, metadata: {name: virtual, labels: {kubernetes.io/hostname: virtual, type: virtual-kubelet}}, spec: {taints: [{key: virtual-kubelet.io/provider, effect: NoSchedule, value: alibabacloud}]}, status: {allocatable: {cpu: '1000', memory: 4000Gi, pods: '110'}, capacity: {cpu: '1000', memory: 4000Gi, pods: '110'}}}
--- {apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop}, spec: {selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '1'}}}]}}, replicas: 22}}
