# Generated from cranesched/model/crds by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: placementpolicies.scheduling.crane.io
spec:
  group: scheduling.crane.io
  names:
    kind: PlacementPolicy
    plural: placementpolicies
    singular: placementpolicy
    shortNames:
    - pp
  scope: Cluster
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Pods
      type: string
      jsonPath: .status.summary
    - name: Missed
      type: integer
      jsonPath: .status.podsOfOtherSchedulers
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: Ranks groups of nodes for the pods that it targets. Of several, the newest applies.
        required:
        - spec
        properties:
          spec:
            description: What is wanted.
            properties:
              targets:
                description: Which pods. All its parts must hold. Empty means every pod but a DaemonSet's.
                properties:
                  podSelectors:
                    description: The pod must match one of these. Empty means any pod.
                    items:
                      properties:
                        matchExpressions:
                          description: Tests of the pod's labels, which must all hold.
                          items:
                            properties:
                              key:
                                description: The label's key.
                                maxLength: 317
                                minLength: 1
                                type: string
                              operator:
                                description: How to test the label.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: For In and NotIn.
                                items:
                                  maxLength: 63
                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-validations:
                            - message: Exists and DoesNotExist take no values, and the other operators need some
                              rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values)
                                > 0)
                          maxItems: 64
                          type: array
                      type: object
                    maxItems: 1000
                    type: array
                  namespaces:
                    description: Where the pod may be.
                    properties:
                      include:
                        description: Only these namespaces. Empty means all.
                        items:
                          type: string
                        type: array
                      exclude:
                        description: Never these, even if they are included.
                        items:
                          type: string
                        type: array
                    type: object
                  workloadRefs:
                    description: The pod's workload must match one of these. Empty means any.
                    items:
                      properties:
                        apiVersion:
                          description: Empty means any.
                          type: string
                        kind:
                          description: Such as Deployment, StatefulSet or Job. Empty means any but DaemonSet.
                          type: string
                        namespace:
                          description: Empty means any.
                          type: string
                        name:
                          description: Empty means any.
                          type: string
                        matchExpressions:
                          description: Tests of a Deployment's own labels. No other kind matches them.
                          items:
                            properties:
                              key:
                                description: The label's key.
                                maxLength: 317
                                minLength: 1
                                type: string
                              operator:
                                description: How to test the label.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: For In and NotIn.
                                items:
                                  maxLength: 63
                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-validations:
                            - message: Exists and DoesNotExist take no values, and the other operators need some
                              rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values)
                                > 0)
                          maxItems: 64
                          type: array
                      type: object
                    maxItems: 1000
                    type: array
                type: object
              namespaces:
                description: The same as targets.namespaces, which is preferred.
                properties:
                  include:
                    description: Only these namespaces. Empty means all.
                    items:
                      type: string
                    type: array
                  exclude:
                    description: Never these, even if they are included.
                    items:
                      type: string
                    type: array
                type: object
              nodeGroups:
                description: A node belongs to the matching group of the highest priority, or the first of those.
                items:
                  properties:
                    name:
                      description: Shown in the status and in messages.
                      maxLength: 253
                      minLength: 1
                      type: string
                    nodeType:
                      description: Only nodes of this type. external means registered. Absent means any type.
                      enum:
                      - native
                      - super
                      - general
                      - registered
                      - external
                      type: string
                    nodeSelectorTerms:
                      description: A node must match one of these. Empty means any node.
                      items:
                        properties:
                          matchExpressions:
                            description: Tests of the node's labels, which must all hold.
                            items:
                              properties:
                                key:
                                  description: The label's key.
                                  maxLength: 317
                                  minLength: 1
                                  type: string
                                operator:
                                  description: How to test the label.
                                  enum:
                                  - In
                                  - NotIn
                                  - Exists
                                  - DoesNotExist
                                  - Gt
                                  - Lt
                                  type: string
                                values:
                                  description: For In and NotIn, or one integer for Gt and Lt.
                                  items:
                                    maxLength: 63
                                    pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                                    type: string
                                  type: array
                              required:
                              - key
                              - operator
                              type: object
                              x-kubernetes-validations:
                              - message: Exists and DoesNotExist take no values, and the other operators need some
                                rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values)
                                  > 0)
                            maxItems: 64
                            type: array
                        type: object
                      maxItems: 64
                      type: array
                    priority:
                      description: Higher groups fill first and empty last. Default 0.
                      maximum: 1000
                      minimum: 0
                      type: integer
                    max:
                      description: 'The most replicas of one workload here: a count, or a percentage, rounded up.'
                      maximum: 1000
                      minimum: 0
                      pattern: ^(100|[1-9]?[0-9])%$
                      x-kubernetes-int-or-string: true
                    whenUnsatisfiable:
                      description: If any group says DoNotSchedule, pods stay off nodes outside the groups.
                      enum:
                      - ScheduleAnyway
                      - DoNotSchedule
                      type: string
                    nodeResourceFitStrategy:
                      description: How to choose within the group. It outranks the pod's preferences and all scores.
                      properties:
                        type:
                          description: Spread pods, or pack them.
                          enum:
                          - LeastAllocated
                          - MostAllocated
                          type: string
                        resources:
                          description: 'What to measure. Default: cpu and memory.'
                          items:
                            properties:
                              name:
                                description: Such as cpu, memory or nvidia.com/gpu.
                                minLength: 1
                                type: string
                              weight:
                                description: Default 1.
                                maximum: 100
                                minimum: 1
                                type: integer
                            required:
                            - name
                            type: object
                          type: array
                      required:
                      - type
                      type: object
                  required:
                  - name
                  type: object
                maxItems: 64
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
            required:
            - nodeGroups
            type: object
            x-kubernetes-validations:
            - message: give namespaces only under targets
              rule: '!(has(self.namespaces) && has(self.targets) && has(self.targets.namespaces))'
          status:
            description: Written by cranesched.
            properties:
              conditions:
                description: Whether the spec is in force.
                items:
                  properties:
                    type:
                      description: Ready.
                      type: string
                    status:
                      description: True if the current spec is in force.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      description: Accepted or Invalid.
                      type: string
                    message:
                      description: The field that is wrong, and why.
                      type: string
                    observedGeneration:
                      description: The generation that was judged.
                      type: integer
                    lastTransitionTime:
                      description: When the status last changed.
                      type: string
                  required:
                  - type
                  - status
                  type: object
                type: array
              observedGeneration:
                description: The newest generation that the scheduler has seen.
                type: integer
              lastGoodSpec:
                description: As JSON. It stays in force while the spec is invalid.
                type: string
              warnings:
                description: What may not be doing what was meant.
                items:
                  type: string
                type: array
              groups:
                description: In the order in which they fill.
                items:
                  properties:
                    name:
                      description: The node group or unit.
                      type: string
                    nodes:
                      description: The nodes that belong to it.
                      type: integer
                    pods:
                      description: The policy's pods on those nodes, without those being deleted.
                      type: integer
                  required:
                  - name
                  type: object
                type: array
              podsOutsideGroups:
                description: The policy's pods on any other node.
                type: integer
              podsOfOtherSchedulers:
                description: Pods that the policy selects but does not place, since they name another scheduler.
                type: integer
              summary:
                description: The pods of each group, on one line.
                type: string
            type: object
