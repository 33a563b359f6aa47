# Made by `make crds` from the types in src/drover. Change those, not this file.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodecards.drover.dev
  labels: {app.kubernetes.io/name: drover}
spec:
  group: drover.dev
  scope: Cluster
  names: {kind: NodeCards, singular: nodecards, plural: nodecards}
  versions:
  - name: v1
    served: true
    additionalPrinterColumns:
    - {name: Model, type: string, jsonPath: '.status.cards[0].model'}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    subresources: {}
    schema:
      openAPIV3Schema:
        description: A node's cards, their health and their holders, as its agent sees them.
        type: object
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          status:
            type: object
            properties:
              cards:
                type: array
                items:
                  type: object
                  properties:
                    id: {type: string}
                    index: {type: integer}
                    vendor: {type: string}
                    model: {type: string}
                    product: {type: string}
                    resource: {type: string}
                    memoryMib: {type: integer}
                    busId: {type: string}
                    numaNode: {type: integer}
                    parent: {type: string}
                    details:
                      type: object
                      additionalProperties: {type: string}
                    tenants: {type: integer}
                    compute: {type: integer}
                    reservedMib: {type: integer}
                    memoryUnitMib: {type: integer}
                    fault: {type: string}
                    networkFault: {type: string}
                    degraded: {type: string}
                  required: [id, index, vendor, model, product, resource, memoryMib]
              drivers:
                type: object
                additionalProperties: {type: string}
                description: Driver version by vendor.
              holders:
                type: object
                additionalProperties:
                  type: array
                  items: {type: string}
                description: By card ID, the UIDs of the pods that hold it.
              shares:
                type: object
                additionalProperties:
                  type: object
                  additionalProperties:
                    type: object
                    properties:
                      memoryMib: {type: integer}
                      compute: {type: integer}
                      tenants: {type: integer}
                      whole: {type: boolean}
                description: By card ID and then by UID, what each holder has, unless it is the whole card.
              faults:
                type: array
                items:
                  type: object
                  properties:
                    card: {type: string}
                    code: {type: string}
                    level:
                      type: string
                      enum: [Notice, Degraded, Restart, Drain, Fatal]
                    message: {type: string}
                    since: {type: string, format: date-time}
                    scope:
                      type: string
                      enum: [Card, Network, Node]
                    vendorLevel: {type: string}
                    ended: {type: string, format: date-time}
                  required: [card, code, level, message, since]
                description: Those that stand, and then the latest that have ended.
              use:
                type: object
                additionalProperties:
                  type: object
                  properties:
                    computePercent: {type: integer}
                    memoryMib: {type: integer}
                description: By card ID, roughly what it is doing. An idle card is left out.
              measured:
                type: object
                properties:
                  at: {type: string, format: date-time}
                  unread:
                    type: array
                    items: {type: string}
                    description: The cards whose driver does not tell their use.
                  idleSince:
                    type: object
                    additionalProperties: {type: string, format: date-time}
                    description: By ID, the cards that have long been held but idle.
                required: [at]
              notes:
                type: array
                items: {type: string}
                description: What the agent leaves to others, and why.
              topologies:
                type: array
                items:
                  type: object
                  properties:
                    resource: {type: string}
                    closeness:
                      type: array
                      items:
                        type: array
                        items: {type: integer}
                    layouts:
                      type: array
                      items:
                        type: object
                        properties:
                          name: {type: string}
                          aliases:
                            type: array
                            items: {type: string}
                          groups:
                            type: array
                            items:
                              type: array
                              items: {type: integer}
                          splits:
                            type: array
                            items:
                              type: object
                              properties:
                                count: {type: integer}
                                groups: {type: integer}
                                aligned: {type: boolean}
                                lone: {type: boolean}
                                prefer:
                                  type: array
                                  items: {type: integer}
                              required: [count]
                          onePodPerNode: {type: boolean}
                          fullestNodeFirst: {type: boolean}
                        required: [name]
                  required: [resource]
              details:
                type: object
                additionalProperties: {type: string}
                description: Facts that only a vendor's code reads.
    storage: true
