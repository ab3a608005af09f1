# Real nodes first, then virtual ones. The pods need no toleration for the virtual nodes' taint.
apiVersion: scheduling.alibabacloud.com/v1alpha1
kind: ResourcePolicy
metadata:
  name: burst-to-serverless
  namespace: default
spec:
  selector: {app: web}
  strategy: prefer
  units:
  - resource: ecs
  - resource: eci
    podLabels: {capacity: serverless}
