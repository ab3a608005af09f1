# Generated from cranesched/model/crds by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: podgroups.scheduling.sigs.k8s.io
  annotations:
    api-approved.kubernetes.io: unapproved, for compatibility with existing manifests
spec:
  group: scheduling.sigs.k8s.io
  names:
    kind: PodGroup
    plural: podgroups
    singular: podgroup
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
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: MinMember
      type: integer
      jsonPath: .spec.minMember
    - name: Running
      type: integer
      jsonPath: .status.running
    - name: Succeeded
      type: integer
      jsonPath: .status.succeeded
    - name: Failed
      type: integer
      jsonPath: .status.failed
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: 'A gang: pods that start together or not at all. They name it in a label.'
        required:
        - spec
        properties:
          spec:
            description: What is wanted.
            properties:
              minMember:
                description: How many pods must be placed together. Default 1.
                maximum: 2147483647
                minimum: 1
                type: integer
              minResources:
                additionalProperties:
                  minimum: 0
                  pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,18})?$
                  x-kubernetes-int-or-string: true
                description: What the cluster must have free, with the gang's own pods counted as free.
                type: object
              scheduleTimeoutSeconds:
                description: How long room is held for the gang. 0 is the scheduler's setting.
                maximum: 2147483647
                minimum: 0
                type: integer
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
              phase:
                description: 'Pending: too few pods exist. Failed and Finished are final.'
                enum:
                - Pending
                - PreScheduling
                - Scheduling
                - Scheduled
                - Running
                - Failed
                - Finished
                - Unknown
                type: string
              scheduled:
                description: Pods on a node.
                type: integer
              running:
                description: Pods that are Running.
                type: integer
              succeeded:
                description: Pods that have Succeeded.
                type: integer
              failed:
                description: Pods that have Failed.
                type: integer
              occupiedBy:
                description: The namespace and name of a member's controller.
                type: string
              wasSatisfied:
                description: Whether the minimum has ever been placed.
                type: boolean
            type: object
