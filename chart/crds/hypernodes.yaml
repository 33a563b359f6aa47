# Volcano's HyperNode, so that tools which describe a network for Volcano work unchanged.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hypernodes.topology.volcano.sh
spec:
  group: topology.volcano.sh
  scope: Cluster
  names: {kind: HyperNode, listKind: HyperNodeList, plural: hypernodes, singular: hypernode, shortNames: [hn]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Tier, type: integer, jsonPath: .spec.tier}
        - {name: TierName, type: string, jsonPath: .spec.tierName}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          description: One domain of the network, such as the nodes under a switch.
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [tier]
              properties:
                tier: {type: integer, minimum: 0, description: Lower is closer.}
                tierName: {type: string, maxLength: 253, description: A name by which gangs can ask for this tier.}
                members:
                  type: array
                  description: Nodes, or HyperNodes of lower tiers.
                  items:
                    type: object
                    required: [type]
                    properties:
                      type: {type: string, enum: [Node, HyperNode]}
                      selector:
                        type: object
                        description: Exactly one of its three fields.
                        minProperties: 1
                        maxProperties: 1
                        properties:
                          exactMatch: {type: object, properties: {name: {type: string}}}
                          regexMatch: {type: object, properties: {pattern: {type: string, maxLength: 4096}}}
                          labelMatch:
                            type: object
                            description: For nodes only.
                            x-kubernetes-map-type: atomic
                            properties:
                              matchLabels: {type: object, additionalProperties: {type: string}}
                              matchExpressions:
                                type: array
                                items:
                                  type: object
                                  required: [key, operator]
                                  properties:
                                    key: {type: string}
                                    operator: {type: string, enum: [In, NotIn, Exists, DoesNotExist]}
                                    values: {type: array, items: {type: string}}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
