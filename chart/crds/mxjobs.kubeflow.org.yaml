# Made by `make crds` from the types in src/drover. Change those, not this file.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: mxjobs.kubeflow.org
  labels: {app.kubernetes.io/name: drover}
spec:
  group: kubeflow.org
  scope: Namespaced
  names: {kind: MXJob, singular: mxjob, plural: mxjobs}
  versions:
  - name: v1
    served: true
    additionalPrinterColumns:
    - {name: State, type: string, jsonPath: '.status.conditions[-1:].type'}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    - {name: Reason, type: string, jsonPath: .status.drover.reason, priority: 1}
    - {name: Message, type: string, jsonPath: .status.drover.message, priority: 1}
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        description: An MXNet training or tuning job.
        type: object
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec:
            type: object
            properties:
              cleanPodPolicy:
                type: string
                enum: [None, Running, All]
              ttlSecondsAfterFinished: {type: integer, minimum: 0, maximum: 2147483647}
              activeDeadlineSeconds: {type: integer, minimum: 1, maximum: 2147483647}
              backoffLimit: {type: integer, minimum: 0, maximum: 2147483647}
              schedulingPolicy:
                type: object
                properties:
                  minAvailable: {type: integer, minimum: 0, maximum: 2147483647}
                  queue: {type: string}
                  priorityClass: {type: string}
                  minResources:
                    type: object
                    additionalProperties: {x-kubernetes-int-or-string: true}
                  scheduleTimeoutSeconds: {type: integer, minimum: 0, maximum: 2147483647}
              runPolicy:
                type: object
                properties:
                  cleanPodPolicy:
                    type: string
                    enum: [None, Running, All]
                  ttlSecondsAfterFinished: {type: integer, minimum: 0, maximum: 2147483647}
                  activeDeadlineSeconds: {type: integer, minimum: 1, maximum: 2147483647}
                  backoffLimit: {type: integer, minimum: 0, maximum: 2147483647}
                  schedulingPolicy:
                    type: object
                    properties:
                      minAvailable: {type: integer, minimum: 0, maximum: 2147483647}
                      queue: {type: string}
                      priorityClass: {type: string}
                      minResources:
                        type: object
                        additionalProperties: {x-kubernetes-int-or-string: true}
                      scheduleTimeoutSeconds: {type: integer, minimum: 0, maximum: 2147483647}
                  suspend: {type: boolean}
                  managedBy:
                    type: string
                    enum: [kubeflow.org/mpi-operator, kubeflow.org/training-operator, kueue.x-k8s.io/multikueue]
              mxReplicaSpecs:
                type: object
                additionalProperties:
                  type: object
                  properties:
                    template: {type: object, x-kubernetes-preserve-unknown-fields: true, description: A pod template. Its
                        fields reach the pod untouched.}
                    replicas: {type: integer, minimum: 0, maximum: 10000}
                    restartPolicy:
                      type: string
                      enum: [Never, OnFailure, Always, ExitCode]
                    label: {type: string}
                  required: [template]
                description: 'To train: Scheduler (one), Server, Worker, Evaluator. To tune: TunerTracker, TunerServer, Tuner.'
              jobMode:
                type: string
                enum: [MXTrain, MXTune]
              successPolicy:
                type: string
                enum: ['', AllWorkers]
            required: [mxReplicaSpecs]
          status:
            type: object
            properties:
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    type: {type: string}
                    status: {type: string}
                    reason: {type: string}
                    message: {type: string}
                    lastUpdateTime: {type: string}
                    lastTransitionTime: {type: string}
                  required: [type, status]
              replicaStatuses:
                type: object
                additionalProperties:
                  type: object
                  properties:
                    active: {type: integer}
                    succeeded: {type: integer}
                    failed: {type: integer}
                    selector: {type: string}
              startTime: {type: string}
              completionTime: {type: string}
              lastReconcileTime: {type: string}
              drover: {type: object, x-kubernetes-preserve-unknown-fields: true}
        required: [spec]
    storage: true
