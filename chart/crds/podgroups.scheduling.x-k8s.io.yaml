# The PodGroup of Kubernetes' scheduler-plugins. Pods join one by the label scheduling.x-k8s.io/pod-group.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: podgroups.scheduling.x-k8s.io
spec:
  group: scheduling.x-k8s.io
  scope: Namespaced
  names: {kind: PodGroup, listKind: PodGroupList, plural: podgroups, singular: podgroup, shortNames: [pgs]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: MinMember, type: integer, jsonPath: .spec.minMember}
        - {name: Running, type: integer, jsonPath: .status.running}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          description: Pods that start together or not at all.
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              properties:
                minMember: {type: integer, format: int32, minimum: 1, description: The fewest pods that may start.}
                minResources:
                  type: object
                  description: What the gang needs in all, stated before it has pods.
                  additionalProperties:
                    anyOf: [{type: integer}, {type: string}]
                    pattern: '^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$'
                    x-kubernetes-int-or-string: true
                scheduleTimeoutSeconds:
                  {type: integer, format: int32, description: "Without effect: Drover holds no room for part of a gang."}
            status:
              type: object
              properties:
                phase: {type: string, description: "Pending, Scheduling, Running, Unknown, Finished or Failed."}
                occupiedBy: {type: string, description: The workload that the group belongs to.}
                running: {type: integer, format: int32, description: Pods that run.}
                succeeded: {type: integer, format: int32, description: Pods that succeeded.}
                failed: {type: integer, format: int32, description: Pods that failed.}
                scheduleStartTime: {type: string, format: date-time}
