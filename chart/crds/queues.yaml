# Volcano's Queue. What it lacks is said in drover.dev/ annotations, which the policy drover-queues checks.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: queues.scheduling.volcano.sh
spec:
  group: scheduling.volcano.sh
  scope: Cluster
  names: {kind: Queue, listKind: QueueList, plural: queues, singular: queue, shortNames: [q, queue-v1beta1]}
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Parent, type: string, jsonPath: .spec.parent}
        - {name: State, type: string, jsonPath: .status.state}
        - {name: Weight, type: integer, jsonPath: .spec.weight}
        - {name: Running, type: integer, jsonPath: .status.running}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          description: Whose turn it is, and how much they may hold.
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              default: {}
              properties:
                weight:
                  type: integer
                  format: int32
                  minimum: 1
                  maximum: 65535
                  default: 1
                  description: Its share beside its siblings, where it states no deserved amount.
                guarantee:
                  type: object
                  properties:
                    resource: &amounts
                      type: object
                      description: Kept for this queue even while it is idle.
                      maxProperties: 128
                      additionalProperties:
                        anyOf: [{type: integer}, {type: string}]
                        pattern: '^\+?([0-9]{1,19}(\.[0-9]{0,9})?|\.[0-9]{1,9})([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$'
                        x-kubernetes-int-or-string: true
                deserved: {<<: *amounts, description: Its quota. What it holds above this is borrowed.}
                capability: {<<: *amounts, description: Its ceiling.}
                reclaimable:
                  {type: boolean, default: true, description: Whether other queues may take back what it borrowed.}
                priority:
                  {type: integer, format: int32, minimum: 0, description: A higher one is served earlier.}
                parent: {type: string, description: The queue whose quota it shares. By default root.}
                dequeueStrategy:
                  type: string
                  enum: [fifo, traverse]
                  default: traverse
                  description: With fifo, a job that cannot start holds up all behind it.
                affinity:
                  type: object
                  description: Node groups, as the node label volcano.sh/nodegroup-name names them.
                  properties:
                    nodeGroupAffinity: &groups
                      type: object
                      properties:
                        requiredDuringSchedulingIgnoredDuringExecution: {type: array, items: {type: string}}
                        preferredDuringSchedulingIgnoredDuringExecution: {type: array, items: {type: string}}
                    nodeGroupAntiAffinity: *groups
                type: {type: string, description: "For several clusters: accepted, and without effect."}
                extendClusters:
                  type: array
                  description: "For several clusters: accepted, and without effect."
                  items:
                    type: object
                    properties:
                      name: {type: string}
                      weight: {type: integer, format: int32}
                      capacity: {<<: *amounts, description: What the queue has of that cluster.}
            status:
              type: object
              properties:
                state: {type: string, description: "Open, Closing, Closed or Unknown."}
                pending: &groupCount {type: integer, format: int32, minimum: 0, description: Gangs in this phase.}
                inqueue: *groupCount
                running: *groupCount
                unknown: *groupCount
                completed: *groupCount
                allocated: {<<: *amounts, maxProperties: 1024, description: What its work holds.}
                reservation:
                  type: object
                  properties:
                    nodes: {type: array, items: {type: string}}
                    resource: {<<: *amounts, description: What is held for it on those nodes.}
