# The demo's cluster. `cranesched simulate` takes this file too.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: production}
value: 1000
---
apiVersion: scheduling.sigs.k8s.io/v1beta1
kind: ElasticQuotaTree
metadata: {name: teams, namespace: kube-system}
spec:
  root:
    name: root
    children:
    - {name: research, min: {cpu: 1}, max: {cpu: 2}}
---
# Three replicas of api on prepaid nodes, and the rest on pay-as-you-go ones, which also leave first.
apiVersion: scheduling.crane.io/v1alpha1
kind: PlacementPolicy
metadata: {name: api}
spec:
  targets:
    workloadRefs: [{kind: Deployment, name: api}]
  nodeGroups:
  - name: prepaid
    priority: 100
    max: 3
    nodeSelectorTerms:
    - matchExpressions: [{key: billing, operator: In, values: [prepaid]}]
  - name: pay-as-you-go
    nodeSelectorTerms:
    - matchExpressions: [{key: billing, operator: DoesNotExist}]
---
apiVersion: v1
kind: Node
metadata:
  name: node-a1
  labels: {kubernetes.io/hostname: node-a1, topology.kubernetes.io/zone: zone-a, billing: prepaid}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: node-a2
  labels: {kubernetes.io/hostname: node-a2, topology.kubernetes.io/zone: zone-a, billing: prepaid}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: node-b1
  labels: {kubernetes.io/hostname: node-b1, topology.kubernetes.io/zone: zone-b}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: node-c1
  labels: {kubernetes.io/hostname: node-c1, topology.kubernetes.io/zone: zone-c}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-c1
  labels: {kubernetes.io/hostname: gpu-c1, topology.kubernetes.io/zone: zone-c}
spec:
  taints: [{key: nvidia.com/gpu, effect: NoSchedule}]
status:
  allocatable: {cpu: "16", memory: 64Gi, pods: "110", nvidia.com/gpu: "2"}
---
# Spread evenly over the zones.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 6
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      schedulerName: cranesched
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: DoNotSchedule
        labelSelector:
          matchLabels: {app: web}
      containers:
      - name: web
        image: nginx
        resources:
          requests: {cpu: 500m, memory: 512Mi}
---
# Never two on one node.
apiVersion: apps/v1
kind: Deployment
metadata: {name: cache}
spec:
  replicas: 3
  selector:
    matchLabels: {app: cache}
  template:
    metadata:
      labels: {app: cache}
    spec:
      schedulerName: cranesched
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - topologyKey: kubernetes.io/hostname
            labelSelector:
              matchLabels: {app: cache}
      containers:
      - name: cache
        image: redis
        resources:
          requests: {cpu: "1", memory: 4Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: api}
spec:
  replicas: 5
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api}
    spec:
      schedulerName: cranesched
      containers:
      - name: api
        image: api
        resources:
          requests: {cpu: 250m, memory: 256Mi}
---
# A gang starts whole or not at all. These three are charged to the quota research.
apiVersion: apps/v1
kind: Deployment
metadata: {name: workers}
spec:
  replicas: 3
  selector:
    matchLabels: {app: workers}
  template:
    metadata:
      labels:
        app: workers
        pod-group.scheduling.sigs.k8s.io/name: workers
        pod-group.scheduling.sigs.k8s.io/min-available: "3"
        quota.scheduling.alibabacloud.com/name: research
    spec:
      schedulerName: cranesched
      containers:
      - name: worker
        image: trainer
        resources:
          requests: {cpu: 500m, memory: 512Mi}
---
# Already running, with both GPUs.
apiVersion: v1
kind: Pod
metadata: {name: experiment}
spec:
  nodeName: gpu-c1
  containers:
  - name: experiment
    image: trainer
    resources:
      limits: {nvidia.com/gpu: "2"}
---
# Needs a GPU, tolerates the GPU node's taint, and outranks the experiment.
apiVersion: v1
kind: Pod
metadata: {name: trainer}
spec:
  schedulerName: cranesched
  priorityClassName: production
  tolerations: [{key: nvidia.com/gpu, operator: Exists}]
  containers:
  - name: trainer
    image: trainer
    resources:
      limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}
---
# Only the GPU node is large enough, and this pod does not tolerate its taint.
apiVersion: v1
kind: Pod
metadata: {name: report}
spec:
  schedulerName: cranesched
  containers:
  - name: report
    image: report
    resources:
      requests: {cpu: "8", memory: 8Gi}
