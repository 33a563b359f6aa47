# One image serves every component.
image:
  repository: drover
  tag: "" # By default, the chart's appVersion.
  pullPolicy: IfNotPresent
  pullSecrets: []

# Log every decision.
verbose: false
# text, for lines of key=value, or json.
logFormat: text

# Whether a drain must leave one operator and one scheduler running. With auto it must, where each has several replicas
# and could run on several nodes. See docs/availability.md.
disruptionBudgets: auto

# See docs/monitoring.md.
metrics:
  # Whether /metrics needs a bearer token: token or open. With auto it does, but agents that were open stay so.
  access: auto
  # Service accounts that may read them, such as monitoring/prometheus.
  readers: []
  # Put the prometheus.io annotations on every component's pods. The agents always have them.
  annotations: false
  # For Prometheus' operator. Give them the labels by which it selects, such as {release: kube-prometheus-stack}.
  podMonitor: {enabled: false, labels: {}}
  rules: {enabled: false, labels: {}}
  # A ConfigMap for Grafana's sidecar. By default its label is grafana_dashboard: "1".
  dashboard: {enabled: false, labels: {}}

# For a cluster that has Volcano, Kubeflow or a device plugin, where `drover install` sets these. See docs/moving-over.md.
# They are comments, so that a copy of this file, given with -f, takes nothing over.
moveOver: {}
  # Which of operator, scheduler and webhook serve only the namespaces with the label drover.dev/moved=true.
  # namespaces: []
  # Which of agent and scheduler serve only the nodes with that label.
  # nodes: []
  # Other controllers' service accounts, such as kubeflow/training-operator. Where the operator serves, they are kept out.
  # controllers: []
  # The names of other schedulers. Drover's does not answer to them. Where it serves, new pods get its own instead.
  # schedulers: []
  # Never write a Queue's status.
  # leaveQueues: false
  # Take other controllers' jobs over even in namespaces without the label.
  # adopt: false

jobs:
  # Added to the addresses in TF_CONFIG, such as cluster.local. Most clusters need none.
  clusterDomain: ""
  # The resource that a job with RDMA asks for.
  rdmaResource: rdma/hca
  # By default, Drover's own image.
  tensorboardImage: ""
  # Secrets, by their names in each job's own namespace, that pull Drover's image for the containers that it adds.
  pullSecrets: []

# Code that users upload from their own machines.
uploads:
  # Those of up to 10 MiB compressed are kept in etcd, and together may take this much of it.
  budget: 512Mi
  # Where larger ones go: s3://BUCKET[/PREFIX] or bos://BUCKET[/PREFIX]. With none, they are refused.
  bucket: ""
  # The Secret, in each user's namespace, with the bucket's endpoint and credentials.
  secret: drover-uploads
  # The endpoint for users' machines, if it is not the one that pods use.
  clientEndpoint: ""

queues:
  # The admission policies: only linked users may use a queue, and nobody forges what Drover writes.
  enforce: true
  # Other controllers that make card pods or PodGroups from the kinds that the policies check, such as
  # kubeflow/training-operator. These service accounts may use every queue, and pass a submitter on.
  controllers: []
  # Read only at the first install. Afterwards, use `drover queue link` and `unlink`.
  linkEveryoneToDefault: true
  # Make the PriorityClasses low, normal and high, unless the cluster has its own of those names.
  priorityClasses: true

tenants:
  # Refuse a job whose author may not make what the operator would make for it.
  checkAuthors: true
  # How closely pods are kept from cards that they did not ask for: none, basic or strict.
  cardGuard: basic

# The operator serves it. It stamps submitters, and rewrites demands that a kubelet could not count.
webhook:
  enabled: true
  # Also send pods that ask the default scheduler for cards to Drover's, so that they keep to their queue.
  routing: true
  # On the operator's pods. The API server must be able to reach it.
  port: 9443

operator:
  enabled: true
  replicas: 2
  # A job's pods are replaced once their node has not been heard of for so many seconds.
  nodeLostAfter: 60
  quarantine:
    # A node gets no new pods once so many jobs in a row, from 2 to 10, have failed first on it and on no other.
    jobs: 3
    # The most of the nodes that may be quarantined at once, though one always may. With 0, none is.
    mostPercent: 10
  resources:
    requests: {cpu: 100m, memory: 128Mi}
  priorityClassName: system-cluster-critical
  nodeSelector: {}
  tolerations: []

# Jobs may notify the named receivers in the Secret drover-receivers, which you make. See docs/notifications.md.
notifications:
  # They may also name these addresses, and any below them, such as https://hooks.example.com/team or https://*.example.com.
  allow: []
  # Named receivers that only some namespaces may notify, such as {vision-slack: [vision]}.
  namespaces: {}

scheduler:
  enabled: true
  replicas: 2
  # Pods whose schedulerName is one of these are Drover's to place. Jobs that name none get the first.
  names: [drover, volcano, hami-scheduler]
  # For how many seconds a gang that has lost a member, or restarts, keeps its cards while it finds the rest.
  mendWithin: 300
  # Move restartable jobs that allow preemption, when that lets a waiting gang start.
  defragment: false
  # The node labels that make network tiers 1, 2 and so on, unless the cluster has HyperNodes.
  networkLabels:
    - network.topology.nvidia.com/block
    - network.topology.nvidia.com/spine
    - network.topology.nvidia.com/datacenter
  resources:
    requests: {cpu: 200m, memory: 256Mi}
  priorityClassName: system-cluster-critical
  nodeSelector: {}
  tolerations: []

# Card-hours, which the scheduler counts.
usage:
  # For how long each day's are kept.
  retentionDays: 400
  # A held card is flagged as idle once it has been less busy than this percentage for this long. With 0, none is.
  idlePercent: 5
  idleAfter: 30m

# The web console. It has no rights of its own.
console:
  enabled: true
  serviceType: ClusterIP
  # Where browsers reach its port 8080, such as https://drover.example.com. Set it if an Ingress stands between.
  url: ""
  # And its port 8081, which serves jobs' TensorBoards. Give it a host of its own.
  tensorboardUrl: ""
  # A provider whose ID tokens the API server accepts. Without one, users sign in with a Kubernetes token.
  oidc:
    issuer: ""
    clientId: ""
    # A Secret in this namespace, with the key clientSecret. A public client needs none.
    secret: ""
    # A ConfigMap in this namespace, with the key ca.crt, if a private authority signed the provider's certificate.
    authority: ""
    scopes: openid email profile
  # How long a sign-in lasts.
  session: 8h
  # The most MiB of code that a browser may upload at once.
  uploadLimit: 100
  # Images for the wizard to offer.
  images: []
  resources:
    requests: {cpu: 50m, memory: 128Mi}
  priorityClassName: system-cluster-critical
  nodeSelector: {}
  tolerations: []

# Lets Kubernetes' own scheduler place shares, once its configuration names the extender. Set webhook.routing to false.
extender:
  enabled: false
  # On the nodes' own network.
  address: 127.0.0.1
  port: 39999
  # A Secret in this namespace, with the tls.crt and tls.key that kube-scheduler has too. See docs/extender.md.
  # With none, whoever can reach the port can bind pods.
  tlsSecret: ""
  # On every address of the node.
  metricsPort: 39998
  extraArgs: []
  resources:
    requests: {cpu: 50m, memory: 128Mi}
  priorityClassName: system-cluster-critical
  # With none, it runs on the control-plane nodes.
  nodeSelector: {}
  tolerations:
    - operator: Exists

agent:
  enabled: true
  # Where on a node to look for NVIDIA's driver, in order: a driver container's root, then the node's own.
  nvidiaDriverRoots: [/run/nvidia/driver, /]
  # The kubelet's serving certificate on the node. It is trusted where the cluster's CA did not sign it.
  kubeletCertificate: /var/lib/kubelet/pki/kubelet.crt
  # Grant nodes/proxy even on Kubernetes 1.33 and later. Needed while any kubelet is older than that.
  nodesProxy: false
  # Whether cards may be shared. With auto, they may if this chart runs the scheduler or the extender.
  sharing: auto
  # The most containers on one card, and the percentage of its compute that they may book.
  tenants: 20
  core: 100
  # Of Baidu's and Aliyun's resources for memory: GiB or MiB.
  memoryUnit: GiB
  # Cap the compute of shares with NVIDIA's MPS.
  mps: false
  # The variables that tell a container its share.
  memQuotaEnvName: GPU_MEMORY
  computeQuotaEnvName: GPU_COMPUTATION
  # Evict a pod that stays over its share for this long. With 0, only warn.
  overuseSeconds: 30
  # Serve only these models of NVIDIA's cards, such as [t4, v100].
  gpuTypes: []
  # Watch for the faults that drivers report.
  healthCheck: true
  # Changes to the table of Xids, such as {109: Notice, 144-150: Fatal}.
  xids: {}
  extraArgs: []
  resources:
    requests: {cpu: 50m, memory: 96Mi}
  priorityClassName: system-node-critical
  nodeSelector: {}
  tolerations:
    - operator: Exists

# Runs NVIDIA's driver container on each node that has NVIDIA's cards and no driver.
nvidiaDriver:
  enabled: false
  # The image is REPOSITORY:VERSION-SYSTEM, and each system gets a DaemonSet. A node's label
  # drover.dev/needs-nvidia-driver names its system.
  repository: nvcr.io/nvidia/driver
  version: 580.178.04
  systems: [ubuntu22.04, ubuntu24.04]
  # For the container, such as {KERNEL_MODULE_TYPE: open, HTTPS_PROXY: "http://proxy.example.com:3128"}.
  env: {}
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  nodeSelector: {}
