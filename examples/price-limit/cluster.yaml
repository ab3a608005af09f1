apiVersion: v1
kind: Node
metadata:
  name: node-a
  labels: {example.com/price: "90"}
status:
  allocatable: {cpu: "4", memory: 8Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: node-b
  labels: {example.com/price: "60"}
status:
  allocatable: {cpu: "4", memory: 8Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: node-c
status:
  allocatable: {cpu: "4", memory: 8Gi, pods: "110"}
---
apiVersion: v1
kind: Pod
metadata:
  name: web
  annotations: {example.com/price-limit: "80"}
spec:
  schedulerName: cranesched
  containers: [{name: main, image: "app:1"}]
---
apiVersion: v1
kind: Pod
metadata:
  name: batch
  annotations: {example.com/price-limit: "30"}
spec:
  schedulerName: cranesched
  containers: [{name: main, image: "app:1"}]
