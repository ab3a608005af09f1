# Fixed replies, by path. NOW stands for the current time.
/api:
  versions: [v1]
/api/v1:
  resources:
  - name: namespaces
    singularName: namespace
    kind: Namespace
    namespaced: false
    verbs: [list, watch]
/extender/filter:
  NodeNames: [widgets]
/apis/authentication.k8s.io/v1/tokenreviews:
  status:
    authenticated: true
    user: {username: prometheus}
/apis/authorization.k8s.io/v1/subjectaccessreviews:
  status: {allowed: true}
/apis/metrics.k8s.io/v1beta1/nodes:
  metadata: {}
  items:
  - apiVersion: metrics.k8s.io/v1beta1
    kind: NodeMetrics
    metadata: {name: gangs}
    timestamp: NOW
    window: 30s
    usage: {cpu: 100m, memory: 1Gi}
  - apiVersion: metrics.k8s.io/v1beta1
    kind: NodeMetrics
    metadata: {name: busy}
    timestamp: NOW
    window: 30s
    usage: {cpu: 100m, memory: 1Gi}
  - apiVersion: metrics.k8s.io/v1beta1
    kind: NodeMetrics
    metadata: {name: light}
    timestamp: NOW
    window: 30s
    usage: {cpu: 100m, memory: 1Gi}
/apis/metrics.k8s.io/v1beta1/pods:
  metadata: {}
  items: []
