# Made by `make crds` from the types in src/drover. Change those, not this file.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: jobs.batch.volcano.sh
  labels: {app.kubernetes.io/name: drover}
spec:
  group: batch.volcano.sh
  scope: Namespaced
  names:
    kind: Job
    singular: job
    plural: jobs
    shortNames: [vcjob, vj]
  versions:
  - name: v1alpha1
    served: true
    additionalPrinterColumns:
    - {name: STATUS, type: string, jsonPath: .status.state.phase}
    - {name: minAvailable, type: integer, jsonPath: .status.minAvailable}
    - {name: RUNNINGS, type: integer, jsonPath: .status.running}
    - {name: AGE, type: date, jsonPath: .metadata.creationTimestamp}
    - {name: QUEUE, type: string, jsonPath: .spec.queue}
    - {name: Reason, type: string, jsonPath: .status.drover.reason, priority: 1}
    - {name: Message, type: string, jsonPath: .status.drover.message, priority: 1}
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        description: A batch job of several tasks, for any framework.
        type: object
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec:
            type: object
            properties:
              tasks:
                type: array
                items:
                  type: object
                  properties:
                    template: {type: object, x-kubernetes-preserve-unknown-fields: true, description: A pod template. Its
                        fields reach the pod untouched.}
                    name: {type: string}
                    replicas: {type: integer, minimum: 0, maximum: 10000}
                    minAvailable: {type: integer, minimum: 0, maximum: 2147483647}
                    policies:
                      type: array
                      items:
                        type: object
                        properties:
                          action:
                            type: string
                            enum: [AbortJob, CompleteJob, Ignore, RestartJob, RestartPartition, RestartPod, RestartTask, ResumeJob,
                              TerminateJob]
                          event:
                            type: string
                            enum: ['*', PodEvicted, PodFailed, PodPending, TaskCompleted, TaskFailed, Unknown]
                          events:
                            type: array
                            items:
                              type: string
                              enum: ['*', PodEvicted, PodFailed, PodPending, TaskCompleted, TaskFailed, Unknown]
                          exitCode: {type: integer, minimum: 1, maximum: 255}
                          timeout: {type: string, description: 'Such as 10m: act only if the pod is not running by then.'}
                        required: [action]
                    maxRetry: {type: integer, minimum: -1, maximum: 2147483647}
                    dependsOn:
                      type: object
                      properties:
                        name:
                          type: array
                          items: {type: string}
                        iteration:
                          type: string
                          enum: [all, any]
                    topologyPolicy: {type: string}
                    partitionPolicy:
                      type: object
                      properties:
                        partitionSize: {type: integer, minimum: 1, maximum: 2147483647}
                        totalPartitions: {type: integer, minimum: 0, maximum: 2147483647}
                        minPartitions: {type: integer, minimum: 0, maximum: 2147483647}
                        networkTopology: {type: object, x-kubernetes-preserve-unknown-fields: true}
                      required: [partitionSize]
                  required: [template]
              minAvailable: {type: integer, minimum: 0, maximum: 2147483647}
              minSuccess: {type: integer, minimum: 1, maximum: 2147483647}
              queue: {type: string, default: default}
              schedulerName: {type: string}
              maxRetry: {type: integer, minimum: 0, maximum: 2147483647}
              policies:
                type: array
                items:
                  type: object
                  properties:
                    action:
                      type: string
                      enum: [AbortJob, CompleteJob, Ignore, RestartJob, RestartPartition, RestartPod, RestartTask, ResumeJob,
                        TerminateJob]
                    event:
                      type: string
                      enum: ['*', PodEvicted, PodFailed, PodPending, TaskCompleted, TaskFailed, Unknown]
                    events:
                      type: array
                      items:
                        type: string
                        enum: ['*', PodEvicted, PodFailed, PodPending, TaskCompleted, TaskFailed, Unknown]
                    exitCode: {type: integer, minimum: 1, maximum: 255}
                    timeout: {type: string, description: 'Such as 10m: act only if the pod is not running by then.'}
                  required: [action]
              plugins:
                type: object
                additionalProperties:
                  type: array
                  items: {type: string}
              priorityClassName: {type: string}
              ttlSecondsAfterFinished: {type: integer, minimum: 0, maximum: 2147483647}
              volumes:
                type: array
                items:
                  type: object
                  properties:
                    mountPath: {type: string}
                    volumeClaimName: {type: string}
                    volumeClaim: {type: object, x-kubernetes-preserve-unknown-fields: true, description: The spec of a claim
                        to make for the job.}
                  required: [mountPath]
              runningEstimate: {type: string}
              networkTopology: {type: object, x-kubernetes-preserve-unknown-fields: true}
            required: [tasks]
          status:
            type: object
            properties:
              state:
                type: object
                properties:
                  phase: {type: string}
                  reason: {type: string}
                  message: {type: string}
                  lastTransitionTime: {type: string}
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    status: {type: string}
                    lastTransitionTime: {type: string}
                  required: [status]
              minAvailable: {type: integer}
              pending: {type: integer}
              running: {type: integer}
              succeeded: {type: integer}
              failed: {type: integer}
              terminating: {type: integer}
              unknown: {type: integer}
              retryCount: {type: integer}
              version: {type: integer}
              runningDuration: {type: string}
              taskStatusCount:
                type: object
                additionalProperties:
                  type: object
                  properties:
                    phase:
                      type: object
                      additionalProperties: {type: integer}
              controlledResources:
                type: object
                additionalProperties: {type: string}
              drover: {type: object, x-kubernetes-preserve-unknown-fields: true}
        required: [spec]
    storage: true
