# The files of crds/, without their descriptions.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: clusternoderesourcepolicies.scheduling.crane.io}
spec:
  group: scheduling.crane.io
  names:
    kind: ClusterNodeResourcePolicy
    plural: clusternoderesourcepolicies
    singular: clusternoderesourcepolicy
    shortNames: [cnrp]
  scope: Cluster
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
    - {name: Nodes, type: integer, jsonPath: .status.nodes}
    - {name: Amplified, type: integer, jsonPath: .status.amplifiedNodes}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        properties:
          spec:
            properties:
              nodeSelector:
                properties:
                  matchLabels:
                    additionalProperties: {maxLength: 63, pattern: '^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$',
                      type: string}
                    type: object
                  matchExpressions:
                    items:
                      properties:
                        key: {maxLength: 317, minLength: 1, type: string}
                        operator:
                          enum: [In, NotIn, Exists, DoesNotExist]
                          type: string
                        values:
                          items: {maxLength: 63, pattern: '^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$', type: string}
                          type: array
                      required: [key, operator]
                      type: object
                      x-kubernetes-validations:
                      - {message: 'Exists and DoesNotExist take no values, and the other operators need some', rule: '(self.operator
                          in [''Exists'', ''DoesNotExist'']) != (has(self.values) && size(self.values) > 0)'}
                    maxItems: 64
                    type: array
                type: object
              applyMode:
                enum: [annotation]
                type: string
              template:
                properties:
                  spec:
                    properties:
                      resourceExpansionStrategyType:
                        enum: [static, auto]
                        type: string
                      staticResourceExpansion:
                        properties:
                          ratios:
                            properties:
                              cpu: {maximum: 10.0, minimum: 1, pattern: '^([1-9](\.[0-9]+)?|10(\.0+)?)$', x-kubernetes-int-or-string: true}
                              memory: {maximum: 10.0, minimum: 1, pattern: '^([1-9](\.[0-9]+)?|10(\.0+)?)$', x-kubernetes-int-or-string: true}
                            type: object
                        type: object
                      autoResourceExpansion:
                        properties:
                          maxRatios:
                            properties:
                              cpu: {maximum: 10.0, minimum: 1, pattern: '^([1-9](\.[0-9]+)?|10(\.0+)?)$', x-kubernetes-int-or-string: true}
                              memory: {maximum: 10.0, minimum: 1, pattern: '^([1-9](\.[0-9]+)?|10(\.0+)?)$', x-kubernetes-int-or-string: true}
                            type: object
                        type: object
                      targetLoadThreshold:
                        properties:
                          percents:
                            additionalProperties: {maximum: 100, type: integer}
                            type: object
                        type: object
                      evictLoadThreshold:
                        properties:
                          percents:
                            additionalProperties: {maximum: 100, type: integer}
                            type: object
                        type: object
                    type: object
                required: [spec]
                type: object
            required: [template]
            type: object
          status:
            properties:
              conditions:
                items:
                  properties:
                    type: {type: string}
                    status:
                      enum: ['True', 'False', Unknown]
                      type: string
                    reason: {type: string}
                    message: {type: string}
                    observedGeneration: {type: integer}
                    lastTransitionTime: {type: string}
                  required: [type, status]
                  type: object
                type: array
              observedGeneration: {type: integer}
              lastGoodSpec: {type: string}
              warnings:
                items: {type: string}
                type: array
              nodes: {type: integer}
              amplifiedNodes: {type: integer}
            type: object
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: elasticquotatrees.scheduling.sigs.k8s.io
  annotations: {api-approved.kubernetes.io: 'unapproved, for compatibility with existing manifests'}
spec:
  group: scheduling.sigs.k8s.io
  names: {kind: ElasticQuotaTree, plural: elasticquotatrees, singular: elasticquotatree}
  scope: Namespaced
  versions:
  - name: v1beta1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
    - {name: Used, type: string, jsonPath: .status.root.used}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        properties:
          spec:
            properties:
              root:
                properties:
                  name: {maxLength: 253, minLength: 1, type: string}
                  min:
                    additionalProperties: {minimum: 0, pattern: '^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,18})?$',
                      x-kubernetes-int-or-string: true}
                    type: object
                  max:
                    additionalProperties: {minimum: 0, pattern: '^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,18})?$',
                      x-kubernetes-int-or-string: true}
                    type: object
                  namespaces:
                    items: {type: string}
                    type: array
                  children:
                    items:
                      properties:
                        name: {maxLength: 253, minLength: 1, type: string}
                        min:
                          additionalProperties: {minimum: 0, pattern: '^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,18})?$',
                            x-kubernetes-int-or-string: true}
                          type: object
                        max:
                          additionalProperties: {minimum: 0, pattern: '^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,18})?$',
                            x-kubernetes-int-or-string: true}
                          type: object
                        namespaces:
                          items: {type: string}
                          type: array
                        children:
                          items:
                            properties:
                              name: {maxLength: 253, minLength: 1, type: string}
                              min:
                                additionalProperties: {minimum: 0, pattern: '^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,18})?$',
                                  x-kubernetes-int-or-string: true}
                                type: object
                              max:
                                additionalProperties: {minimum: 0, pattern: '^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,18})?$',
                                  x-kubernetes-int-or-string: true}
                                type: object
                              namespaces:
                                items: {type: string}
                                type: array
                              children:
                                items:
                                  properties:
                                    name: {maxLength: 253, minLength: 1, type: string}
                                    min:
                                      additionalProperties: {minimum: 0, pattern: '^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,18})?$',
                                        x-kubernetes-int-or-string: true}
                                      type: object
                                    max:
                                      additionalProperties: {minimum: 0, pattern: '^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,18})?$',
                                        x-kubernetes-int-or-string: true}
                                      type: object
                                    namespaces:
                                      items: {type: string}
                                      type: array
                                    children:
                                      items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                      type: array
                                    attributes:
                                      additionalProperties: {type: string}
                                      type: object
                                  required: [name]
                                  type: object
                                type: array
                              attributes:
                                additionalProperties: {type: string}
                                type: object
                            required: [name]
                            type: object
                          type: array
                        attributes:
                          additionalProperties: {type: string}
                          type: object
                      required: [name]
                      type: object
                    type: array
                  attributes:
                    additionalProperties: {type: string}
                    type: object
                required: [name]
                type: object
            required: [root]
            type: object
          status:
            properties:
              conditions:
                items:
                  properties:
                    type: {type: string}
                    status:
                      enum: ['True', 'False', Unknown]
                      type: string
                    reason: {type: string}
                    message: {type: string}
                    observedGeneration: {type: integer}
                    lastTransitionTime: {type: string}
                  required: [type, status]
                  type: object
                type: array
              observedGeneration: {type: integer}
              lastGoodSpec: {type: string}
              warnings:
                items: {type: string}
                type: array
              root:
                properties:
                  name: {type: string}
                  namespaces:
                    items: {type: string}
                    type: array
                  used:
                    additionalProperties: {minimum: 0, pattern: '^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,18})?$',
                      x-kubernetes-int-or-string: true}
                    type: object
                  request:
                    additionalProperties: {minimum: 0, pattern: '^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,18})?$',
                      x-kubernetes-int-or-string: true}
                    type: object
                  children:
                    items:
                      properties:
                        name: {type: string}
                        namespaces:
                          items: {type: string}
                          type: array
                        used:
                          additionalProperties: {minimum: 0, pattern: '^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,18})?$',
                            x-kubernetes-int-or-string: true}
                          type: object
                        request:
                          additionalProperties: {minimum: 0, pattern: '^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,18})?$',
                            x-kubernetes-int-or-string: true}
                          type: object
                        children:
                          items:
                            properties:
                              name: {type: string}
                              namespaces:
                                items: {type: string}
                                type: array
                              used:
                                additionalProperties: {minimum: 0, pattern: '^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,18})?$',
                                  x-kubernetes-int-or-string: true}
                                type: object
                              request:
                                additionalProperties: {minimum: 0, pattern: '^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,18})?$',
                                  x-kubernetes-int-or-string: true}
                                type: object
                              children:
                                items:
                                  properties:
                                    name: {type: string}
                                    namespaces:
                                      items: {type: string}
                                      type: array
                                    used:
                                      additionalProperties: {minimum: 0, pattern: '^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,18})?$',
                                        x-kubernetes-int-or-string: true}
                                      type: object
                                    request:
                                      additionalProperties: {minimum: 0, pattern: '^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,18})?$',
                                        x-kubernetes-int-or-string: true}
                                      type: object
                                    children:
                                      items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                                      type: array
                                  type: object
                                type: array
                            type: object
                          type: array
                      type: object
                    type: array
                type: object
            type: object
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: placementpolicies.scheduling.crane.io}
spec:
  group: scheduling.crane.io
  names:
    kind: PlacementPolicy
    plural: placementpolicies
    singular: placementpolicy
    shortNames: [pp]
  scope: Cluster
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
    - {name: Pods, type: string, jsonPath: .status.summary}
    - {name: Missed, type: integer, jsonPath: .status.podsOfOtherSchedulers}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        properties:
          spec:
            properties:
              targets:
                properties:
                  podSelectors:
                    items:
                      properties:
                        matchExpressions:
                          items:
                            properties:
                              key: {maxLength: 317, minLength: 1, type: string}
                              operator:
                                enum: [In, NotIn, Exists, DoesNotExist]
                                type: string
                              values:
                                items: {maxLength: 63, pattern: '^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$',
                                  type: string}
                                type: array
                            required: [key, operator]
                            type: object
                            x-kubernetes-validations:
                            - {message: 'Exists and DoesNotExist take no values, and the other operators need some',
                              rule: '(self.operator in [''Exists'', ''DoesNotExist'']) != (has(self.values) && size(self.values)
                                > 0)'}
                          maxItems: 64
                          type: array
                      type: object
                    maxItems: 1000
                    type: array
                  namespaces:
                    properties:
                      include:
                        items: {type: string}
                        type: array
                      exclude:
                        items: {type: string}
                        type: array
                    type: object
                  workloadRefs:
                    items:
                      properties:
                        apiVersion: {type: string}
                        kind: {type: string}
                        namespace: {type: string}
                        name: {type: string}
                        matchExpressions:
                          items:
                            properties:
                              key: {maxLength: 317, minLength: 1, type: string}
                              operator:
                                enum: [In, NotIn, Exists, DoesNotExist]
                                type: string
                              values:
                                items: {maxLength: 63, pattern: '^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$',
                                  type: string}
                                type: array
                            required: [key, operator]
                            type: object
                            x-kubernetes-validations:
                            - {message: 'Exists and DoesNotExist take no values, and the other operators need some',
                              rule: '(self.operator in [''Exists'', ''DoesNotExist'']) != (has(self.values) && size(self.values)
                                > 0)'}
                          maxItems: 64
                          type: array
                      type: object
                    maxItems: 1000
                    type: array
                type: object
              namespaces:
                properties:
                  include:
                    items: {type: string}
                    type: array
                  exclude:
                    items: {type: string}
                    type: array
                type: object
              nodeGroups:
                items:
                  properties:
                    name: {maxLength: 253, minLength: 1, type: string}
                    nodeType:
                      enum: [native, super, general, registered, external]
                      type: string
                    nodeSelectorTerms:
                      items:
                        properties:
                          matchExpressions:
                            items:
                              properties:
                                key: {maxLength: 317, minLength: 1, type: string}
                                operator:
                                  enum: [In, NotIn, Exists, DoesNotExist, Gt, Lt]
                                  type: string
                                values:
                                  items: {maxLength: 63, pattern: '^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$',
                                    type: string}
                                  type: array
                              required: [key, operator]
                              type: object
                              x-kubernetes-validations:
                              - {message: 'Exists and DoesNotExist take no values, and the other operators need
                                  some', rule: '(self.operator in [''Exists'', ''DoesNotExist'']) != (has(self.values)
                                  && size(self.values) > 0)'}
                            maxItems: 64
                            type: array
                        type: object
                      maxItems: 64
                      type: array
                    priority: {maximum: 1000, minimum: 0, type: integer}
                    max: {maximum: 1000, minimum: 0, pattern: '^(100|[1-9]?[0-9])%$', x-kubernetes-int-or-string: true}
                    whenUnsatisfiable:
                      enum: [ScheduleAnyway, DoNotSchedule]
                      type: string
                    nodeResourceFitStrategy:
                      properties:
                        type:
                          enum: [LeastAllocated, MostAllocated]
                          type: string
                        resources:
                          items:
                            properties:
                              name: {minLength: 1, type: string}
                              weight: {maximum: 100, minimum: 1, type: integer}
                            required: [name]
                            type: object
                          type: array
                      required: [type]
                      type: object
                  required: [name]
                  type: object
                maxItems: 64
                minItems: 1
                type: array
                x-kubernetes-list-map-keys: [name]
                x-kubernetes-list-type: map
            required: [nodeGroups]
            type: object
            x-kubernetes-validations:
            - {message: give namespaces only under targets, rule: '!(has(self.namespaces) && has(self.targets) &&
                has(self.targets.namespaces))'}
          status:
            properties:
              conditions:
                items:
                  properties:
                    type: {type: string}
                    status:
                      enum: ['True', 'False', Unknown]
                      type: string
                    reason: {type: string}
                    message: {type: string}
                    observedGeneration: {type: integer}
                    lastTransitionTime: {type: string}
                  required: [type, status]
                  type: object
                type: array
              observedGeneration: {type: integer}
              lastGoodSpec: {type: string}
              warnings:
                items: {type: string}
                type: array
              groups:
                items:
                  properties:
                    name: {type: string}
                    nodes: {type: integer}
                    pods: {type: integer}
                  required: [name]
                  type: object
                type: array
              podsOutsideGroups: {type: integer}
              podsOfOtherSchedulers: {type: integer}
              summary: {type: string}
            type: object
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: podgroups.scheduling.sigs.k8s.io
  annotations: {api-approved.kubernetes.io: 'unapproved, for compatibility with existing manifests'}
spec:
  group: scheduling.sigs.k8s.io
  names: {kind: PodGroup, plural: podgroups, singular: podgroup}
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
    - {name: Phase, type: string, jsonPath: .status.phase}
    - {name: MinMember, type: integer, jsonPath: .spec.minMember}
    - {name: Running, type: integer, jsonPath: .status.running}
    - {name: Succeeded, type: integer, jsonPath: .status.succeeded}
    - {name: Failed, type: integer, jsonPath: .status.failed}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        properties:
          spec:
            properties:
              minMember: {maximum: 2147483647, minimum: 1, type: integer}
              minResources:
                additionalProperties: {minimum: 0, pattern: '^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,18})?$',
                  x-kubernetes-int-or-string: true}
                type: object
              scheduleTimeoutSeconds: {maximum: 2147483647, minimum: 0, type: integer}
            type: object
          status:
            properties:
              conditions:
                items:
                  properties:
                    type: {type: string}
                    status:
                      enum: ['True', 'False', Unknown]
                      type: string
                    reason: {type: string}
                    message: {type: string}
                    observedGeneration: {type: integer}
                    lastTransitionTime: {type: string}
                  required: [type, status]
                  type: object
                type: array
              observedGeneration: {type: integer}
              lastGoodSpec: {type: string}
              warnings:
                items: {type: string}
                type: array
              phase:
                enum: [Pending, PreScheduling, Scheduling, Scheduled, Running, Failed, Finished, Unknown]
                type: string
              scheduled: {type: integer}
              running: {type: integer}
              succeeded: {type: integer}
              failed: {type: integer}
              occupiedBy: {type: string}
              wasSatisfied: {type: boolean}
            type: object
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: podgroups.scheduling.x-k8s.io}
spec:
  group: scheduling.x-k8s.io
  names:
    kind: PodGroup
    plural: podgroups
    singular: podgroup
    shortNames: [pg, pgs]
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
    - {name: Phase, type: string, jsonPath: .status.phase}
    - {name: MinMember, type: integer, jsonPath: .spec.minMember}
    - {name: Running, type: integer, jsonPath: .status.running}
    - {name: Succeeded, type: integer, jsonPath: .status.succeeded}
    - {name: Failed, type: integer, jsonPath: .status.failed}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        properties:
          spec:
            properties:
              minMember: {maximum: 2147483647, minimum: 1, type: integer}
              minResources:
                additionalProperties: {minimum: 0, pattern: '^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,18})?$',
                  x-kubernetes-int-or-string: true}
                type: object
              scheduleTimeoutSeconds: {maximum: 2147483647, minimum: 0, type: integer}
            type: object
          status:
            properties:
              conditions:
                items:
                  properties:
                    type: {type: string}
                    status:
                      enum: ['True', 'False', Unknown]
                      type: string
                    reason: {type: string}
                    message: {type: string}
                    observedGeneration: {type: integer}
                    lastTransitionTime: {type: string}
                  required: [type, status]
                  type: object
                type: array
              observedGeneration: {type: integer}
              lastGoodSpec: {type: string}
              warnings:
                items: {type: string}
                type: array
              phase:
                enum: [Pending, PreScheduling, Scheduling, Scheduled, Running, Failed, Finished, Unknown]
                type: string
              scheduled: {type: integer}
              running: {type: integer}
              succeeded: {type: integer}
              failed: {type: integer}
              occupiedBy: {type: string}
              wasSatisfied: {type: boolean}
            type: object
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: resourcepolicies.scheduling.alibabacloud.com}
spec:
  group: scheduling.alibabacloud.com
  names: {kind: ResourcePolicy, plural: resourcepolicies, singular: resourcepolicy}
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
    - {name: Pods, type: string, jsonPath: .status.summary}
    - {name: Missed, type: integer, jsonPath: .status.podsOfOtherSchedulers}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        properties:
          spec:
            properties:
              selector:
                additionalProperties: {maxLength: 63, pattern: '^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$',
                  type: string}
                type: object
              matchExpressions:
                items:
                  properties:
                    key: {maxLength: 317, minLength: 1, type: string}
                    operator:
                      enum: [In, NotIn, Exists, DoesNotExist]
                      type: string
                    values:
                      items: {maxLength: 63, pattern: '^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$', type: string}
                      type: array
                  required: [key, operator]
                  type: object
                  x-kubernetes-validations:
                  - {message: 'Exists and DoesNotExist take no values, and the other operators need some', rule: '(self.operator
                      in [''Exists'', ''DoesNotExist'']) != (has(self.values) && size(self.values) > 0)'}
                maxItems: 64
                type: array
              strategy:
                enum: [prefer, required]
                type: string
              units:
                items:
                  properties:
                    resource:
                      enum: [ecs, eci, elastic, acs]
                      type: string
                    nodeSelector:
                      additionalProperties: {maxLength: 63, pattern: '^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$',
                        type: string}
                      type: object
                    max: {maximum: 2147483647, minimum: 0, type: integer}
                    maxResources:
                      additionalProperties: {minimum: 0, pattern: '^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,18})?$',
                        x-kubernetes-int-or-string: true}
                      type: object
                    podLabels:
                      additionalProperties: {maxLength: 63, pattern: '^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$',
                        type: string}
                      type: object
                    podAnnotations:
                      additionalProperties: {type: string}
                      type: object
                    spotInstance: {x-kubernetes-preserve-unknown-fields: true}
                    scaleInWeight: {x-kubernetes-preserve-unknown-fields: true}
                  type: object
                maxItems: 64
                minItems: 1
                type: array
              preemptPolicy:
                enum: [AfterAllUnits, BeforeNextUnit]
                type: string
              ignorePreviousPod: {type: boolean}
              ignoreTerminatingPod: {type: boolean}
              matchLabelKeys:
                items: {type: string}
                type: array
              whenTryNextUnits:
                properties:
                  policy:
                    enum: [LackResourceOrExceedMax, ExceedMax, TimeoutOrExceedMax, Timeout, LackResourceAndNoTerminating,
                      LackResourceAndNoterminating]
                    type: string
                  timeout: {pattern: "^(0|(([0-9]+(\\.[0-9]*)?|\\.[0-9]+)(ns|us|\xB5s|ms|s|m|h))+)$", type: string}
                type: object
              consumerRef: {x-kubernetes-preserve-unknown-fields: true}
            required: [units]
            type: object
          status:
            properties:
              conditions:
                items:
                  properties:
                    type: {type: string}
                    status:
                      enum: ['True', 'False', Unknown]
                      type: string
                    reason: {type: string}
                    message: {type: string}
                    observedGeneration: {type: integer}
                    lastTransitionTime: {type: string}
                  required: [type, status]
                  type: object
                type: array
              observedGeneration: {type: integer}
              lastGoodSpec: {type: string}
              warnings:
                items: {type: string}
                type: array
              groups:
                items:
                  properties:
                    name: {type: string}
                    nodes: {type: integer}
                    pods: {type: integer}
                  required: [name]
                  type: object
                type: array
              podsOutsideGroups: {type: integer}
              podsOfOtherSchedulers: {type: integer}
              summary: {type: string}
            type: object
