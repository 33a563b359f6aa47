{{/* The verbs that the policies ask about. Only `use` on queues is for people: see `drover queue link`. */}}
{{- $rbac := "rbac.authorization.k8s.io" }}
{{- $ours := printf "%s/drover-%%s" .Release.Namespace }}
{{- $controllers := include "drover.controllers" . | fromJsonArray }}
{{- $placers := list (printf $ours "scheduler") (printf $ours "extender") (printf $ours "agent") }}

{{- range $right, $accounts := dict "submitters" $controllers "cards" $placers "tickets" (list (first $placers)) }}
{{- $labels := include "drover.labels" (dict "root" $ "name" "policies") }}
---
apiVersion: {{ $rbac }}/v1
kind: ClusterRole
metadata:
  name: drover-assign-{{ $right }}
  labels: {{- $labels | nindent 4 }}
rules:
  - {apiGroups: [drover.dev], resources: [{{ $right }}], verbs: [assign]}
  {{- if eq $right "submitters" }}
  - {apiGroups: [scheduling.volcano.sh], resources: [queues], verbs: [use]}
  {{- end }}
---
apiVersion: {{ $rbac }}/v1
kind: ClusterRoleBinding
metadata:
  name: drover-assign-{{ $right }}
  labels: {{- $labels | nindent 4 }}
roleRef: {apiGroup: {{ $rbac }}, kind: ClusterRole, name: drover-assign-{{ $right }}}
subjects:
  {{- range $accounts }}
  {{- if not (regexMatch "^[^/]+/[^/]+$" .) }}
  {{- fail (printf "queues.controllers has %q, but needs NAMESPACE/SERVICE-ACCOUNT" .) }}
  {{- end }}
  - {kind: ServiceAccount, namespace: {{ dir . | quote }}, name: {{ base . | quote }}}
  {{- end }}
  {{- if eq $right "submitters" }}
  - {apiGroup: {{ $rbac }}, kind: User, name: "system:kube-controller-manager"} # Where it has no service accounts.
  - {apiGroup: {{ $rbac }}, kind: Group, name: "system:nodes"} # For the mirrors of static pods.
  {{- end }}
{{- end }}
