# Generated from cranesched/model/crds by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusternoderesourcepolicies.scheduling.crane.io
spec:
  group: scheduling.crane.io
  names:
    kind: ClusterNodeResourcePolicy
    plural: clusternoderesourcepolicies
    singular: clusternoderesourcepolicy
    shortNames:
    - cnrp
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
    - name: Nodes
      type: integer
      jsonPath: .status.nodes
    - name: Amplified
      type: integer
      jsonPath: .status.amplifiedNodes
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: Sets load watermarks and amplification for nodes. Of several, the newest applies.
        required:
        - spec
        properties:
          spec:
            description: What is wanted.
            properties:
              nodeSelector:
                description: Which nodes. Absent means all.
                properties:
                  matchLabels:
                    additionalProperties:
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      type: string
                    description: Labels that the node must have.
                    type: object
                  matchExpressions:
                    description: Tests that must all hold.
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
              applyMode:
                description: The settings are written on the nodes.
                enum:
                - annotation
                type: string
              template:
                description: The settings.
                properties:
                  spec:
                    description: What applies to each of the nodes.
                    properties:
                      resourceExpansionStrategyType:
                        description: auto sets each node's ratios from its load. Default static.
                        enum:
                        - static
                        - auto
                        type: string
                      staticResourceExpansion:
                        description: For static.
                        properties:
                          ratios:
                            description: What allocatable is multiplied by.
                            properties:
                              cpu:
                                description: Such as "1.5".
                                maximum: 10.0
                                minimum: 1
                                pattern: ^([1-9](\.[0-9]+)?|10(\.0+)?)$
                                x-kubernetes-int-or-string: true
                              memory:
                                description: Such as "1.2".
                                maximum: 10.0
                                minimum: 1
                                pattern: ^([1-9](\.[0-9]+)?|10(\.0+)?)$
                                x-kubernetes-int-or-string: true
                            type: object
                        type: object
                      autoResourceExpansion:
                        description: For auto.
                        properties:
                          maxRatios:
                            description: 'Default: 3 for cpu and 2 for memory. If given, one left out is 1.'
                            properties:
                              cpu:
                                description: Such as "1.5".
                                maximum: 10.0
                                minimum: 1
                                pattern: ^([1-9](\.[0-9]+)?|10(\.0+)?)$
                                x-kubernetes-int-or-string: true
                              memory:
                                description: Such as "1.2".
                                maximum: 10.0
                                minimum: 1
                                pattern: ^([1-9](\.[0-9]+)?|10(\.0+)?)$
                                x-kubernetes-int-or-string: true
                            type: object
                        type: object
                      targetLoadThreshold:
                        description: A node above this gets no new pods.
                        properties:
                          percents:
                            additionalProperties:
                              maximum: 100
                              type: integer
                            description: By cpu, memory or a metric such as cpu_usage_avg_5m. 0 or less is off.
                            type: object
                        type: object
                      evictLoadThreshold:
                        description: The descheduler relieves a node at this.
                        properties:
                          percents:
                            additionalProperties:
                              maximum: 100
                              type: integer
                            description: By cpu, memory or a metric such as cpu_usage_avg_5m. 0 or less is off.
                            type: object
                        type: object
                    type: object
                required:
                - spec
                type: object
            required:
            - template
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
              nodes:
                description: Nodes that it applies to.
                type: integer
              amplifiedNodes:
                description: Those of them whose allocatable is amplified.
                type: integer
            type: object
