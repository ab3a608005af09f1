apiVersion: topology.node.k8s.io/v1alpha1
kind: NodeResourceTopology
metadata:
  name: node-1
  annotations:
    node.koordinator.sh/cpu-topology: '{"detail":[{"id":0,"core":0,"socket":0,"node":0},{"id":1,"core":0,"socket":0,"node":0}]}'
--- {apiVersion: v1, kind: Node, metadata: {name: node-1, labels: {kubernetes.io/hostname: node-1}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
--- {apiVersion: v1, kind: Node, metadata: {name: node-0, labels: {kubernetes.io/hostname: node-0}}, status: {allocatable: {cpu: '4', memory: 8Gi, pods: '110'}, capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
--- {apiVersion: v1, kind: Pod, metadata: {name: p, namespace: default, annotations: {cpuset-scheduler: required, scheduling.alibabacloud.com/numa-topology-spec: '{"numaTopologyPolicy":"SingleNUMANode"}'}}, spec: {schedulerName: cranesched, containers: [{name: main, image: 'app:1', resources: {requests: {cpu: '2'}, limits: {cpu: '2'}}}]}}
