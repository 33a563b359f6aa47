{{/*
What a cluster starts with, and its administrators then own. Each object is made only where it is missing, and as a
hook, which Helm does not track. So no upgrade undoes an edit, and no install collides with what is there.
*/}}
{{- define "drover.madeOnce" -}}
labels:
  app.kubernetes.io/name: drover
annotations:
  helm.sh/hook: pre-install,pre-upgrade
  helm.sh/hook-delete-policy: hook-failed # In place of the default, which is to delete it first.
{{- end }}

{{- /* Helm adds no CRD in an upgrade. Without the one for Queues, all work runs in an implied `default`. */}}
{{- $served := or .Release.IsInstall (.Capabilities.APIVersions.Has "scheduling.volcano.sh/v1beta1/Queue") }}
{{- if and $served (not (lookup "scheduling.volcano.sh/v1beta1" "Queue" "" "default")) }}
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata:
  name: default
  {{- include "drover.madeOnce" . | nindent 2 }}
{{- end }}

{{- $rbac := "rbac.authorization.k8s.io" }}
{{- if not (lookup (printf "%s/v1" $rbac) "ClusterRole" "" "drover-queue:default") }}
---
apiVersion: {{ $rbac }}/v1
kind: ClusterRole
metadata:
  name: drover-queue:default
  {{- include "drover.madeOnce" . | nindent 2 }}
rules:
  - {apiGroups: [scheduling.volcano.sh], resources: [queues], resourceNames: [default], verbs: [use]}
{{- end }}
{{- if not (lookup (printf "%s/v1" $rbac) "ClusterRoleBinding" "" "drover-queue:default") }}
---
apiVersion: {{ $rbac }}/v1
kind: ClusterRoleBinding
metadata:
  name: drover-queue:default
  {{- include "drover.madeOnce" . | nindent 2 }}
roleRef: {apiGroup: {{ $rbac }}, kind: ClusterRole, name: "drover-queue:default"}
{{- if .Values.queues.linkEveryoneToDefault }}
subjects:
  - {apiGroup: {{ $rbac }}, kind: Group, name: "system:authenticated"}
{{- end }}
{{- end }}

{{- range $name, $value := dict "low" -10 "normal" 0 "high" 1000 }}
{{- if and $.Values.queues.priorityClasses (not (lookup "scheduling.k8s.io/v1" "PriorityClass" "" $name)) }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ $name }}
  {{- include "drover.madeOnce" . | nindent 2 }}
    drover.dev/preempts: "true"
value: {{ $value }}
preemptionPolicy: Never # For kube-scheduler, which would evict work that is protected. Drover reads the annotation.
description: A job's place in its queue. It preempts only lower work that allows it.
{{- end }}
{{- end }}
