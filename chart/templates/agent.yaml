{{- if .Values.agent.enabled }}
{{- $component := dict "root" $ "name" "agent" }}
{{- $values := .Values.agent }}
{{- /* Only Drover's scheduler or its extender can keep whole and shared use of a card apart. */}}
{{- $placed := or .Values.scheduler.enabled (dig "extender" "enabled" false .Values.AsMap) }}
{{- $sharing := get (dict "auto" $placed "true" true "false" false) (toString $values.sharing) }}
{{- if not (kindIs "bool" $sharing) }}{{ fail "agent.sharing must be auto, true or false" }}{{ end }}
{{ include "drover.account" $component }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: drover-agent
  labels: {{- include "drover.labels" $component | nindent 4 }}
rules:
  # RBAC cannot hold these writes to one node. The admission policy below does.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, patch, delete]
  - apiGroups: [""]
    resources: [pods/status, nodes/status] # Why it evicts a pod; the labels and amounts of the node's cards.
    verbs: [patch]
  - apiGroups: [drover.dev]
    resources: [nodecards]
    verbs: [list, watch, create, update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
  # The kubelet's own list of pods. Before 1.33 it came only with the whole of the kubelet's API.
  - apiGroups: [""]
    {{- if or $values.nodesProxy (semverCompare "<1.33.0-0" .Capabilities.KubeVersion.Version) }}
    resources: [nodes/proxy]
    {{- else }}
    resources: [nodes/pods]
    {{- end }}
    verbs: [get]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: drover-agent
  labels: {{- include "drover.labels" $component | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE, DELETE]}
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/status, nodes/status], operations: [UPDATE]}
      - {apiGroups: [drover.dev], apiVersions: ["*"], resources: [nodecards], operations: [CREATE, UPDATE]}
  matchConditions:
    - name: by-an-agent
      expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:drover-agent"
  variables:
    - name: node # The API server puts it into the token of every pod.
      expression: request.userInfo.?extra[?"authentication.kubernetes.io/node-name"][?0].orValue("")
    - name: pod
      expression: request.resource.resource == "pods"
  validations:
    - reason: Forbidden
      message: an agent may write only its own node's objects
      expression: >-
        dyn(variables).node != "" &&
        dyn(variables).node == (dyn(variables).pod ? dyn(oldObject).spec.?nodeName.orValue("") : object.metadata.name)
    - reason: Forbidden
      message: an agent may not change a pod's spec or labels
      expression: >-
        !dyn(variables).pod || request.operation == "DELETE" ||
        (dyn(object).spec == dyn(oldObject).spec && object.metadata.?labels == oldObject.metadata.?labels)
    # A write to a Node's status also changes its metadata. These would draw others' pods to it, or have it deleted.
    - reason: Forbidden
      message: an agent may not change its node's owners, or the labels that Kubernetes keeps from kubelets
      expression: >-
        request.resource.resource != "nodes" ||
        (object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
          [object, oldObject].all(either, either.metadata.?labels.orValue({}).all(key,
            !key.matches('(^|[.])(kubernetes|k8s)[.]io/') || key.startsWith('node.kubernetes.io/') ||
            object.metadata.?labels[?key] == oldObject.metadata.?labels[?key])))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: drover-agent
  labels: {{- include "drover.labels" $component | nindent 4 }}
spec:
  policyName: drover-agent
  validationActions: [Deny]
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: drover-agent
  namespace: {{ .Release.Namespace }}
  labels: {{- include "drover.labels" $component | nindent 4 }}
spec:
  updateStrategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 10%}}
  selector:
    matchLabels: {{- include "drover.selector" $component | nindent 6 }}
  template:
    metadata:
      labels: {{- include "drover.labels" $component | nindent 8 }}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8080"}
    spec:
      serviceAccountName: drover-agent
      priorityClassName: {{ dig "priorityClassName" "system-node-critical" $values | quote }}
      hostPID: true # Drivers tell of processes only as the reader's own namespace numbers them.
      enableServiceLinks: false
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      {{- $moved := ternary (dict "drover.dev/moved" "true") dict (has "agent" (include "drover.moveOver" . | fromJson).nodes) }}
      nodeSelector: {{ toJson (merge $moved $values.nodeSelector (dict "kubernetes.io/os" "linux")) }}
      tolerations: {{ toJson $values.tolerations }}
      containers:
        - name: agent
          image: {{ include "drover.image" . }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [drover, agent, {{ include "drover.observingFlags" $component }}]
          args:
            - --node=$(NODE_NAME)
            - {{ printf "--kubelet-certificate=%s" $values.kubeletCertificate | quote }}
            {{- range $values.nvidiaDriverRoots }}
            - {{ printf "--nvidia-driver-root=%s" . | quote }}
            {{- end }}
            - --tenants={{ ternary $values.tenants 1 $sharing }}
            - --core={{ $values.core }}
            - --memory-unit={{ $values.memoryUnit }}
            - --mps={{ $values.mps }}
            - {{ printf "--mem-quota-env-name=%s" $values.memQuotaEnvName | quote }}
            - {{ printf "--compute-quota-env-name=%s" $values.computeQuotaEnvName | quote }}
            - {{ printf "--gpu-type=%s" (join "," $values.gpuTypes) | quote }}
            - --overuse-seconds={{ $values.overuseSeconds }}
            - --idle-percent={{ dig "usage" "idlePercent" 5 .Values.AsMap }}
            - {{ printf "--idle-after=%v" (dig "usage" "idleAfter" "30m" .Values.AsMap) | quote }}
            - --health-check={{ $values.healthCheck }}
            {{- range $xids, $level := $values.xids }}
            - {{ printf "--xid=%v=%v" $xids $level | quote }}
            {{- end }}
            {{- range $values.extraArgs }}
            - {{ quote . }}
            {{- end }}
            {{- if .Values.verbose }}
            - --verbose
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          ports:
            - {name: http, containerPort: 8080}
          {{- include "drover.probes" (dict "port" "http") | nindent 10 }}
          resources: {{ toJson $values.resources }}
          securityContext:
            privileged: true # To open the cards' device nodes.
            runAsUser: 0
            readOnlyRootFilesystem: true
          terminationMessagePath: /run/termination-log # The default would be made in the node's /dev.
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            # With propagation and the node's own /dev, a driver that is installed later is seen.
            - {name: host, mountPath: /host, readOnly: true, mountPropagation: HostToContainer}
            - {name: dev, mountPath: /dev}
            - {name: device-plugins, mountPath: /var/lib/kubelet/device-plugins}
            - {name: ledger, mountPath: /var/lib/drover}
      volumes:
        - {name: host, hostPath: {path: /, type: Directory}}
        - {name: dev, hostPath: {path: /dev, type: Directory}}
        - {name: device-plugins, hostPath: {path: /var/lib/kubelet/device-plugins, type: Directory}}
        - {name: ledger, hostPath: {path: /var/lib/drover, type: DirectoryOrCreate}}
{{- end }}
