{{- if dig "extender" "enabled" false .Values.AsMap }}
{{- $component := dict "root" $ "name" "extender" }}
{{- $values := .Values.extender }}
{{- $args := list (printf "--address=%s" $values.address) (printf "--port=%d" (int $values.port)) }}
{{- $args = concat $args (list (printf "--lease-namespace=%s" .Release.Namespace)) $values.extraArgs }}
{{- $tls := $values.tlsSecret | default "" | toString }}
{{- if $tls }}{{ $args = append $args "--tls-folder=/var/run/drover-tls" }}{{ end }}
{{- $metricsPort := int ($values.metricsPort | default 39998) }}
{{ include "drover.account" $component }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: drover-extender
  labels: {{- include "drover.labels" $component | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  - apiGroups: [drover.dev]
    resources: [nodecards]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch] # Touching a pod makes kube-scheduler try it again.
  - apiGroups: [""]
    resources: [pods/binding]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: drover-extender-bookings
  namespace: {{ .Release.Namespace }}
  labels: {{- include "drover.labels" $component | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, patch] # One for each node.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: drover-extender-bookings
  namespace: {{ .Release.Namespace }}
  labels: {{- include "drover.labels" $component | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: drover-extender-bookings}
subjects:
  - {kind: ServiceAccount, name: drover-extender, namespace: {{ .Release.Namespace }}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: drover-extender
  namespace: {{ .Release.Namespace }}
  labels: {{- include "drover.labels" $component | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "drover.selector" $component | nindent 6 }}
  template:
    metadata:
      labels: {{- include "drover.labels" $component | nindent 8 }}
      annotations: {{ include "drover.scrapeAnnotations" (list $ $metricsPort) }}
    spec:
      serviceAccountName: drover-extender
      priorityClassName: {{ dig "priorityClassName" "system-cluster-critical" $values | quote }}
      hostNetwork: true # To share the loopback address with kube-scheduler.
      enableServiceLinks: false
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ $values.nodeSelector | default (dict "node-role.kubernetes.io/control-plane" "") | toJson }}
      tolerations: {{ toJson $values.tolerations }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: extender
          image: {{ include "drover.image" $ }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [drover, extender, --metrics-port={{ $metricsPort }}, {{ include "drover.observingFlags" $component }}]
          args: {{ concat $args (ternary (list "--verbose") list .Values.verbose) | toJson }}
          ports:
            - {name: metrics, containerPort: {{ $metricsPort }}}
          {{- $host := has $values.address (list "0.0.0.0" "::") | ternary "" $values.address }}
          {{- $scheme := empty $tls | ternary "HTTP" "HTTPS" }}
          {{- include "drover.probes" (dict "port" (int $values.port) "host" $host "scheme" $scheme "period" 2) | nindent 10 }}
          resources: {{ toJson $values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      {{- if $tls }}
          volumeMounts:
            - {name: tls, mountPath: /var/run/drover-tls, readOnly: true}
      volumes:
        - {name: tls, secret: {secretName: {{ quote $tls }}}}
      {{- end }}
{{- end }}
