{{- if .Values.scheduler.enabled }}
{{- $component := dict "root" $ "name" "scheduler" }}
{{- $args := list }}
{{- range .Values.scheduler.names }}
{{- $args = append $args (printf "--name=%s" .) }}
{{- end }}
{{- range .Values.scheduler.networkLabels }}
{{- $args = append $args (printf "--network-label=%s" .) }}
{{- end }}
{{ include "drover.account" $component }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: drover-scheduler
  labels: {{- include "drover.labels" $component | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [namespaces, nodes]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [list, watch, patch] # A scheduler starts the binding of WaitForFirstConsumer claims.
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [list, watch]
  - apiGroups: [drover.dev]
    resources: [nodecards]
    verbs: [list, watch]
  - apiGroups: [topology.volcano.sh]
    resources: [hypernodes]
    verbs: [list, watch]
  - apiGroups: [scheduling.volcano.sh]
    resources: [podgroups]
    verbs: [list, watch, patch] # Its status is no subresource.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, delete] # Deleting releases a gang that stays partly bound.
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods/binding, events]
    verbs: [create]
---
{{ include "drover.elected" (dict "root" $ "name" "scheduler" "args" $args) }}
{{- end }}
