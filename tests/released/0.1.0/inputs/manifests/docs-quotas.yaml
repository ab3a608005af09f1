apiVersion: scheduling.sigs.k8s.io/v1beta1
kind: ElasticQuotaTree
metadata: {name: teams, namespace: kube-system}
spec:
  root:
    name: root
    min: {cpu: 64, nvidia.com/gpu: 8}
    max: {cpu: 64, nvidia.com/gpu: 8}
    children:
    - {name: train, namespaces: [ml], min: {cpu: 40, nvidia.com/gpu: 6}}
    - {name: serve, namespaces: [api, web], min: {cpu: 24, nvidia.com/gpu: 2}, max: {cpu: 32}}
--- {apiVersion: v1, kind: Node, metadata: {name: n, labels: {kubernetes.io/hostname: n}}, status: {allocatable: {cpu: '64', memory: 8Gi, pods: '110'}, capacity: {cpu: '64', memory: 8Gi, pods: '110'}}}
--- {apiVersion: v1, kind: Pod, metadata: {name: web-0, namespace: web}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '16'}}}]}}
--- {apiVersion: v1, kind: Pod, metadata: {name: web-1, namespace: web}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '16'}}}]}}
--- {apiVersion: v1, kind: Pod, metadata: {name: web-2, namespace: web}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '16'}}}]}}
