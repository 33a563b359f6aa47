{{- $component := dict "root" $ "name" "users" }}
{{- $kinds := include "drover.kinds" . | fromYaml }}
# Whoever may view or edit a namespace's pods may do the same with its jobs.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: drover-view
  labels:
    {{- include "drover.labels" $component | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  {{- range $group, $plurals := $kinds }}
  - apiGroups: [{{ $group }}]
    resources: [{{ range $plurals }}{{ . }}, {{ . }}/status, {{ end }}]
    verbs: [get, list, watch]
  {{- end }}
  - apiGroups: [scheduling.volcano.sh, scheduling.x-k8s.io]
    resources: [podgroups]
    verbs: [get, list, watch]
  - apiGroups: [drover.dev]
    resources: [usages]
    verbs: [get, list, watch]
  - apiGroups: [drover.dev]
    resources: [queries] # A question to the scheduler changes nothing.
    verbs: [get, list, watch, create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: drover-edit
  labels:
    {{- include "drover.labels" $component | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  {{- range $group, $plurals := $kinds }}
  - apiGroups: [{{ $group }}]
    resources: [{{ range $plurals }}{{ . }}, {{ . }}/scale, {{ end }}]
    verbs: [get, create, update, patch, delete, deletecollection]
  {{- end }}
  - apiGroups: [scheduling.volcano.sh, scheduling.x-k8s.io]
    resources: [podgroups]
    verbs: [create, update, patch, delete, deletecollection]
---
# NodeCards and Queues name no tenant's jobs, so anyone who can sign in may see what is free.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: drover-read-cards
  labels: {{- include "drover.labels" $component | nindent 4 }}
rules:
  - apiGroups: [drover.dev]
    resources: [nodecards]
    verbs: [get, list, watch]
  - apiGroups: [scheduling.volcano.sh]
    resources: [queues]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: drover-read-cards
  labels: {{- include "drover.labels" $component | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: drover-read-cards}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
