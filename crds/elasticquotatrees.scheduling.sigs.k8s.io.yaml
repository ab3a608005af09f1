# Generated from cranesched/model/crds by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: elasticquotatrees.scheduling.sigs.k8s.io
  annotations:
    api-approved.kubernetes.io: unapproved, for compatibility with existing manifests
spec:
  group: scheduling.sigs.k8s.io
  names:
    kind: ElasticQuotaTree
    plural: elasticquotatrees
    singular: elasticquotatree
  scope: Namespaced
  versions:
  - name: v1beta1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Used
      type: string
      jsonPath: .status.root.used
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: Guaranteed and greatest shares of the cluster. The oldest one in kube-system is in force.
        required:
        - spec
        properties:
          spec:
            description: What is wanted.
            properties:
              root:
                description: The quota of the whole cluster.
                properties:
                  name:
                    description: Unique in the whole tree.
                    maxLength: 253
                    minLength: 1
                    type: string
                  min:
                    additionalProperties:
                      minimum: 0
                      pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,18})?$
                      x-kubernetes-int-or-string: true
                    description: Guaranteed. What is idle is lent, and taken back by eviction.
                    type: object
                  max:
                    additionalProperties:
                      minimum: 0
                      pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,18})?$
                      x-kubernetes-int-or-string: true
                    description: Never exceeded. A resource that is not named has no limit.
                    type: object
                  namespaces:
                    description: Their pods are charged here. Only a leaf may have any.
                    items:
                      type: string
                    type: array
                  children:
                    description: The quotas that share this one.
                    items:
                      properties:
                        name:
                          description: Unique in the whole tree.
                          maxLength: 253
                          minLength: 1
                          type: string
                        min:
                          additionalProperties:
                            minimum: 0
                            pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,18})?$
                            x-kubernetes-int-or-string: true
                          description: Guaranteed. What is idle is lent, and taken back by eviction.
                          type: object
                        max:
                          additionalProperties:
                            minimum: 0
                            pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,18})?$
                            x-kubernetes-int-or-string: true
                          description: Never exceeded. A resource that is not named has no limit.
                          type: object
                        namespaces:
                          description: Their pods are charged here. Only a leaf may have any.
                          items:
                            type: string
                          type: array
                        children:
                          description: The quotas that share this one.
                          items:
                            properties:
                              name:
                                description: Unique in the whole tree.
                                maxLength: 253
                                minLength: 1
                                type: string
                              min:
                                additionalProperties:
                                  minimum: 0
                                  pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,18})?$
                                  x-kubernetes-int-or-string: true
                                description: Guaranteed. What is idle is lent, and taken back by eviction.
                                type: object
                              max:
                                additionalProperties:
                                  minimum: 0
                                  pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,18})?$
                                  x-kubernetes-int-or-string: true
                                description: Never exceeded. A resource that is not named has no limit.
                                type: object
                              namespaces:
                                description: Their pods are charged here. Only a leaf may have any.
                                items:
                                  type: string
                                type: array
                              children:
                                description: The quotas that share this one.
                                items:
                                  properties:
                                    name:
                                      description: Unique in the whole tree.
                                      maxLength: 253
                                      minLength: 1
                                      type: string
                                    min:
                                      additionalProperties:
                                        minimum: 0
                                        pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,18})?$
                                        x-kubernetes-int-or-string: true
                                      description: Guaranteed. What is idle is lent, and taken back by eviction.
                                      type: object
                                    max:
                                      additionalProperties:
                                        minimum: 0
                                        pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,18})?$
                                        x-kubernetes-int-or-string: true
                                      description: Never exceeded. A resource that is not named has no limit.
                                      type: object
                                    namespaces:
                                      description: Their pods are charged here. Only a leaf may have any.
                                      items:
                                        type: string
                                      type: array
                                    children:
                                      description: The quotas that share this one.
                                      items:
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                      type: array
                                    attributes:
                                      additionalProperties:
                                        type: string
                                      description: For Kube Queue. resourceflavors is not supported.
                                      type: object
                                  required:
                                  - name
                                  type: object
                                type: array
                              attributes:
                                additionalProperties:
                                  type: string
                                description: For Kube Queue. resourceflavors is not supported.
                                type: object
                            required:
                            - name
                            type: object
                          type: array
                        attributes:
                          additionalProperties:
                            type: string
                          description: For Kube Queue. resourceflavors is not supported.
                          type: object
                      required:
                      - name
                      type: object
                    type: array
                  attributes:
                    additionalProperties:
                      type: string
                    description: For Kube Queue. resourceflavors is not supported.
                    type: object
                required:
                - name
                type: object
            required:
            - root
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
              root:
                description: The tree in force, with what each quota uses.
                properties:
                  name:
                    description: The quota's name.
                    type: string
                  namespaces:
                    description: As in the spec.
                    items:
                      type: string
                    type: array
                  used:
                    additionalProperties:
                      minimum: 0
                      pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,18})?$
                      x-kubernetes-int-or-string: true
                    description: What its pods on nodes request, of the tree's resources.
                    type: object
                  request:
                    additionalProperties:
                      minimum: 0
                      pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,18})?$
                      x-kubernetes-int-or-string: true
                    description: The same, with its pending pods.
                    type: object
                  children:
                    description: As in the spec.
                    items:
                      properties:
                        name:
                          description: The quota's name.
                          type: string
                        namespaces:
                          description: As in the spec.
                          items:
                            type: string
                          type: array
                        used:
                          additionalProperties:
                            minimum: 0
                            pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,18})?$
                            x-kubernetes-int-or-string: true
                          description: What its pods on nodes request, of the tree's resources.
                          type: object
                        request:
                          additionalProperties:
                            minimum: 0
                            pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,18})?$
                            x-kubernetes-int-or-string: true
                          description: The same, with its pending pods.
                          type: object
                        children:
                          description: As in the spec.
                          items:
                            properties:
                              name:
                                description: The quota's name.
                                type: string
                              namespaces:
                                description: As in the spec.
                                items:
                                  type: string
                                type: array
                              used:
                                additionalProperties:
                                  minimum: 0
                                  pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,18})?$
                                  x-kubernetes-int-or-string: true
                                description: What its pods on nodes request, of the tree's resources.
                                type: object
                              request:
                                additionalProperties:
                                  minimum: 0
                                  pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,18})?$
                                  x-kubernetes-int-or-string: true
                                description: The same, with its pending pods.
                                type: object
                              children:
                                description: As in the spec.
                                items:
                                  properties:
                                    name:
                                      description: The quota's name.
                                      type: string
                                    namespaces:
                                      description: As in the spec.
                                      items:
                                        type: string
                                      type: array
                                    used:
                                      additionalProperties:
                                        minimum: 0
                                        pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,18})?$
                                        x-kubernetes-int-or-string: true
                                      description: What its pods on nodes request, of the tree's resources.
                                      type: object
                                    request:
                                      additionalProperties:
                                        minimum: 0
                                        pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,18})?$
                                        x-kubernetes-int-or-string: true
                                      description: The same, with its pending pods.
                                      type: object
                                    children:
                                      description: As in the spec.
                                      items:
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                      type: array
                                  type: object
                                type: array
                            type: object
                          type: array
                      type: object
                    type: array
                type: object
            type: object
