{{/* Templates below that say "component" take (dict "root" $ "name" "operator"). */}}

{{- define "drover.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/* The kinds of job, by API group. */}}
{{- define "drover.kinds" -}}
kubeflow.org: [pytorchjobs, tfjobs, mxjobs, paddlejobs, xgboostjobs, jaxjobs, mpijobs]
batch.volcano.sh: [jobs]
mindxdl.gitee.com: [ascendjobs]
{{- end }}

{{/* A component's selector. It can never change: Kubernetes refuses an upgrade that changes one. */}}
{{- define "drover.selector" -}}
app.kubernetes.io/name: drover
app.kubernetes.io/component: {{ .name }}
{{- end }}

{{/* A component's labels. */}}
{{- define "drover.labels" -}}
{{ include "drover.selector" . }}
app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .root.Release.Service }}
{{- end }}

{{/* A component's service account, bound to the ClusterRole of the same name. */}}
{{- define "drover.account" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: drover-{{ .name }}
  namespace: {{ .root.Release.Namespace }}
  labels: {{- include "drover.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: drover-{{ .name }}
  labels: {{- include "drover.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: drover-{{ .name }}}
subjects:
  - {kind: ServiceAccount, name: drover-{{ .name }}, namespace: {{ .root.Release.Namespace }}}
{{- end }}

{{/* A component that elects a leader: its right to its lease, its Deployment and its budget. Also takes "args". */}}
{{- define "drover.elected" -}}
{{- $values := index .root.Values .name -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: drover-{{ .name }}-lease
  namespace: {{ .root.Release.Namespace }}
  labels: {{- include "drover.labels" . | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create] # RBAC cannot hold a create to one name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [drover-{{ .name }}]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: drover-{{ .name }}-lease
  namespace: {{ .root.Release.Namespace }}
  labels: {{- include "drover.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: drover-{{ .name }}-lease}
subjects:
  - {kind: ServiceAccount, name: drover-{{ .name }}, namespace: {{ .root.Release.Namespace }}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: drover-{{ .name }}
  namespace: {{ .root.Release.Namespace }}
  labels: {{- include "drover.labels" . | nindent 4 }}
spec:
  replicas: {{ $values.replicas }}
  selector:
    matchLabels: {{- include "drover.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "drover.labels" . | nindent 8 }}
      annotations: {{ include "drover.scrapeAnnotations" (list .root 8080) }}
    spec:
      serviceAccountName: drover-{{ .name }}
      priorityClassName: {{ dig "priorityClassName" "system-cluster-critical" $values | quote }}
      enableServiceLinks: false
      imagePullSecrets: {{ toJson .root.Values.image.pullSecrets }}
      nodeSelector: {{ toJson $values.nodeSelector }}
      tolerations: {{ toJson $values.tolerations }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "drover.selector" . | nindent 14 }}
          matchLabelKeys: [pod-template-hash] # Or the pods that an upgrade is about to remove would count.
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: {{ .name }}
          image: {{ include "drover.image" .root }}
          imagePullPolicy: {{ .root.Values.image.pullPolicy }}
          command: [drover, {{ .name }}, --port=8080, {{ include "drover.observingFlags" . }}]
          args: {{ concat .args (ternary (list "--verbose") list .root.Values.verbose) | toJson }}
          env:
            - name: DROVER_POD_UID
              valueFrom: {fieldRef: {fieldPath: metadata.uid}}
          ports:
            - {name: http, containerPort: 8080}
          {{- include "drover.probes" (dict "port" "http") | nindent 10 }}
          resources: {{ toJson $values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
{{- include "drover.disruptionBudget" . }}
{{- end }}
