# Made by `make crds` from the types in src/drover. Change those, not this file.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: usages.drover.dev
  labels: {app.kubernetes.io/name: drover}
spec:
  group: drover.dev
  scope: Namespaced
  names: {kind: Usage, singular: usage, plural: usages}
  versions:
  - name: v1
    served: true
    additionalPrinterColumns:
    - {name: Of, type: string, jsonPath: .status.namespace}
    - {name: Through, type: string, jsonPath: .status.through}
    subresources: {}
    schema:
      openAPIV3Schema:
        description: One namespace's card-hours and waits on one day, as Drover's scheduler counted them.
        type: object
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          status:
            type: object
            properties:
              version: {type: integer}
              namespace: {type: string, description: Whose it is. A deleted namespace's are kept in Drover's own.}
              namespaceUid: {type: string}
              day: {type: string, format: date, description: In UTC.}
              through: {type: string, format: date-time, description: 'All before this is counted, and nothing after it.'}
              rows:
                type: array
                items:
                  type: object
                  properties:
                    user: {type: string}
                    queue: {type: string}
                    model: {type: string}
                    held: {type: integer, description: In card-milliseconds.}
                    measured: {type: integer, description: In card-milliseconds.}
                    used: {type: integer, description: In card-milliseconds.}
                    idle: {type: integer, description: In card-milliseconds.}
                    starts: {type: integer}
                    waitedSeconds: {type: integer}
                    longestWaitSeconds: {type: integer}
            required: [version, namespace, namespaceUid, day, through]
    storage: true
