# Made by `make crds` from the types in src/drover. Change those, not this file.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: queries.drover.dev
  labels: {app.kubernetes.io/name: drover}
spec:
  group: drover.dev
  scope: Namespaced
  names: {kind: Query, singular: query, plural: queries}
  versions:
  - name: v1
    served: true
    additionalPrinterColumns:
    - {name: Verdict, type: string, jsonPath: .status.outlook.verdict}
    - {name: Reason, type: string, jsonPath: .status.outlook.reason}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        description: A question to Drover's scheduler, which answers in its status and deletes it within a minute.
        type: object
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec:
            type: object
            properties:
              podGroup: {type: string}
              pod: {type: string}
              trial:
                type: object
                properties:
                  pods:
                    type: array
                    items:
                      type: object
                      properties:
                        pod: {type: object, x-kubernetes-preserve-unknown-fields: true}
                        count: {type: integer, minimum: 1, maximum: 10000}
                      required: [pod]
                  podGroup: {type: object, x-kubernetes-preserve-unknown-fields: true}
                required: [pods]
          status:
            type: object
            properties:
              outlook:
                type: object
                properties:
                  verdict:
                    type: string
                    enum: [Now, Later, Never, Started, Unknown]
                  queue: {type: string}
                  reason: {type: string}
                  message: {type: string}
                  remedy: {type: string}
                  place: {type: integer}
                  ahead:
                    type: array
                    items:
                      type: object
                      properties:
                        name: {type: string}
                        queue: {type: string}
                        pods: {type: integer}
                        cards: {type: string}
                      required: [queue, pods, cards]
                  start: {type: string, format: date-time}
                  basis: {type: string}
                  spots:
                    type: array
                    items:
                      type: object
                      properties:
                        pod: {type: string}
                        node: {type: string}
                        cards:
                          type: array
                          items: {type: integer}
                      required: [pod, node]
                  preempts:
                    type: array
                    items:
                      type: object
                      properties:
                        name: {type: string}
                        queue: {type: string}
                        pods: {type: integer}
                        cards: {type: string}
                      required: [queue, pods, cards]
                required: [verdict]
              error: {type: string}
        required: [spec]
    storage: true
