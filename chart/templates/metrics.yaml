{{- $values := .Values.metrics | default dict }}
{{- $labels := include "drover.labels" (dict "root" $ "name" "metrics") }}
{{- $running := list }}
{{- range list "operator" "scheduler" "agent" "extender" "console" }}
{{- if (index $.Values .).enabled }}{{ $running = append $running . }}{{ end }}
{{- end }}
# Each component asks the API server whose token a scraper shows, and whether they may read metrics.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: drover-metrics-server
  labels: {{- $labels | nindent 4 }}
rules:
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: drover-metrics-server
  labels: {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: drover-metrics-server}
subjects:
  {{- range $running }}
  - {kind: ServiceAccount, name: drover-{{ . }}, namespace: {{ $.Release.Namespace }}}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: drover-metrics-reader
  labels: {{- $labels | nindent 4 }}
rules:
  - {nonResourceURLs: [/drover/metrics], verbs: [get]}
---
# It may do nothing else, so its token is fit to cross the network.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: drover-metrics-reader
  namespace: {{ .Release.Namespace }}
  labels: {{- $labels | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: drover-metrics-reader
  labels: {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: drover-metrics-reader}
subjects:
  - {kind: ServiceAccount, name: drover-metrics-reader, namespace: {{ .Release.Namespace }}}
  {{- range $values.readers }}
  {{- if not (regexMatch "^[a-z0-9-]+/[a-z0-9.-]+$" (toString .)) }}
  {{- fail (printf "metrics.readers has %q, which is not NAMESPACE/SERVICEACCOUNT" (toString .)) }}
  {{- end }}
  - {kind: ServiceAccount, name: {{ base . | quote }}, namespace: {{ dir . | quote }}}
  {{- end }}

{{- if ($values.podMonitor).enabled }}
---
# A PodMonitor can take a token only from a Secret.
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: drover-metrics-reader
  namespace: {{ .Release.Namespace }}
  labels: {{- $labels | nindent 4 }}
  annotations: {kubernetes.io/service-account.name: drover-metrics-reader}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: drover
  namespace: {{ .Release.Namespace }}
  labels: {{ merge (fromYaml $labels) ($values.podMonitor.labels | default dict) | toJson }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {app.kubernetes.io/name: drover}
  podMetricsEndpoints:
    {{- range $port, $components := dict "http" "operator|scheduler|agent" "metrics" "console|extender" }}
    - port: {{ $port }}
      honorLabels: true # A share's namespace and pod are its tenant's.
      authorization:
        credentials: {name: drover-metrics-reader, key: token}
      relabelings:
        - {sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component], targetLabel: component}
        - {sourceLabels: [component], regex: {{ quote $components }}, action: keep}
        - {sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: host}
    {{- end }}
{{- end }}

{{- if ($values.rules).enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: drover
  namespace: {{ .Release.Namespace }}
  labels: {{ merge (fromYaml $labels) ($values.rules.labels | default dict) | toJson }}
spec:
  groups:
    {{- range (.Files.Get "monitoring/alerts.yaml" | fromYaml).groups }}
    {{- if or (eq .name "drover") (has (trimPrefix "drover-" .name) $running) }}
    {{- list . | toYaml | nindent 4 }}
    {{- end }}
    {{- end }}
{{- end }}

{{- if ($values.dashboard).enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: drover-dashboard
  namespace: {{ .Release.Namespace }}
  labels: {{ merge (fromYaml $labels) ($values.dashboard.labels | default (dict "grafana_dashboard" "1")) | toJson }}
data:
  drover.json: {{ .Files.Get "monitoring/dashboard.json" | quote }}
{{- end }}
