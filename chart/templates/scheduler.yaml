{{- if .Values.scheduler.enabled }}
{{- $component := dict "root" $ "name" "scheduler" }}
{{- $args := list (printf "--mend-within=%d" (int (.Values.scheduler.mendWithin | default 300))) }}
{{- $args = append $args (printf "--usage-days=%v" (dig "usage" "retentionDays" 400 .Values.AsMap)) }}
{{- range include "drover.schedulerNames" . | fromJsonArray }}
{{- $args = append $args (printf "--name=%s" .) }}
{{- end }}
{{- range .Values.scheduler.networkLabels }}
{{- $args = append $args (printf "--network-label=%s" .) }}
{{- end }}
{{- $move := include "drover.moveOver" . | fromJson }}
{{- range $flag, $on := dict "--moved-namespaces" (has "scheduler" $move.namespaces) "--moved-nodes" (has "scheduler" $move.nodes) "--leave-queues" $move.leaveQueues }}
{{- $args = ternary (append $args $flag) $args $on }}
{{- end }}
{{- if .Values.scheduler.defragment }}
{{- $args = append $args "--defragment" }}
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
    resources: [storageclasses, csinodes, csidrivers, csistoragecapacities]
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
  - apiGroups: [scheduling.volcano.sh]
    resources: [queues]
    verbs: [list, watch]
  - apiGroups: [scheduling.x-k8s.io]
    resources: [podgroups]
    verbs: [list, watch]
  - apiGroups: [scheduling.volcano.sh, scheduling.x-k8s.io]
    resources: [queues/status, podgroups/status]
    verbs: [patch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [apps, batch]
    resources: [replicasets, statefulsets, jobs]
    verbs: [list, watch] # A workload's annotation can make its pods a gang.
  - apiGroups: [drover.dev]
    resources: [usages]
    verbs: [list, create, patch, delete]
  - apiGroups: [drover.dev]
    resources: [queries]
    verbs: [list, watch, delete]
  - apiGroups: [drover.dev]
    resources: [queries/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, patch, delete] # Patching stops a pod at its time limit. Deleting evicts one.
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods/binding, events]
    verbs: [create]
---
{{ include "drover.elected" (dict "root" $ "name" "scheduler" "args" $args) }}
{{- end }}
