# Generated from cranesched/model/crds by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: resourcepolicies.scheduling.alibabacloud.com
spec:
  group: scheduling.alibabacloud.com
  names:
    kind: ResourcePolicy
    plural: resourcepolicies
    singular: resourcepolicy
  scope: Namespaced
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
        description: Ordered units of nodes for pods of its namespace. Of several, the oldest applies.
        required:
        - spec
        properties:
          spec:
            description: What is wanted.
            properties:
              selector:
                additionalProperties:
                  maxLength: 63
                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                  type: string
                description: Labels that the pods have. Empty means all in the namespace.
                type: object
              matchExpressions:
                description: Further tests of the pod's labels.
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
              strategy:
                description: Either way, only the units are used.
                enum:
                - prefer
                - required
                type: string
              units:
                description: Filled first to last, and emptied last to first.
                items:
                  properties:
                    resource:
                      description: 'ecs (default): real nodes. elastic: autoscaled real nodes. eci, acs: virtual
                        nodes.'
                      enum:
                      - ecs
                      - eci
                      - elastic
                      - acs
                      type: string
                    nodeSelector:
                      additionalProperties:
                        maxLength: 63
                        pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                        type: string
                      description: Labels that the unit's nodes have.
                      type: object
                    max:
                      description: The most pods in the unit. 0 closes it.
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                    maxResources:
                      additionalProperties:
                        minimum: 0
                        pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,18})?$
                        x-kubernetes-int-or-string: true
                      description: The most that the unit's pods may request.
                      type: object
                    podLabels:
                      additionalProperties:
                        maxLength: 63
                        pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                        type: string
                      description: Written on the unit's pods. Only pods with them count in it.
                      type: object
                    podAnnotations:
                      additionalProperties:
                        type: string
                      description: As podLabels, for annotations.
                      type: object
                    spotInstance:
                      description: Accepted, with no effect.
                      x-kubernetes-preserve-unknown-fields: true
                    scaleInWeight:
                      description: Accepted, with no effect.
                      x-kubernetes-preserve-unknown-fields: true
                  type: object
                maxItems: 64
                minItems: 1
                type: array
              preemptPolicy:
                description: Preempt once the last unit has failed (default), or in each unit in turn.
                enum:
                - AfterAllUnits
                - BeforeNextUnit
                type: string
              ignorePreviousPod:
                description: Limits leave out pods that are older than the policy.
                type: boolean
              ignoreTerminatingPod:
                description: Limits leave out pods being deleted. Default true.
                type: boolean
              matchLabelKeys:
                description: Limits apply to each combination of these labels' values. Pods must have them all.
                items:
                  type: string
                type: array
              whenTryNextUnits:
                description: When the next unit may be used.
                properties:
                  policy:
                    description: 'LackResourceOrExceedMax (default): when a unit cannot take the pod. ExceedMax:
                      a unit with a limit is waited for until it is full. TimeoutOrExceedMax: the same, up to the
                      timeout. LackResourceAndNoTerminating: only while none of the unit''s pods is terminating.'
                    enum:
                    - LackResourceOrExceedMax
                    - ExceedMax
                    - TimeoutOrExceedMax
                    - Timeout
                    - LackResourceAndNoTerminating
                    - LackResourceAndNoterminating
                    type: string
                  timeout:
                    description: From the pod's creation, such as 90s. Default 15m.
                    pattern: "^(0|(([0-9]+(\\.[0-9]*)?|\\.[0-9]+)(ns|us|\xB5s|ms|s|m|h))+)$"
                    type: string
                type: object
              consumerRef:
                description: Accepted, with no effect.
                x-kubernetes-preserve-unknown-fields: true
            required:
            - units
            type: object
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
