{{/* What confines the parts of Drover while a cluster moves over to it. */}}

{{/* moveOver with every key, as JSON. */}}
{{- define "drover.moveOver" -}}
{{- $given := .Values.moveOver | default dict }}
{{- $all := dict "adopt" (eq (toString $given.adopt) "true") "leaveQueues" (eq (toString $given.leaveQueues) "true") }}
{{- range list "namespaces" "nodes" "controllers" "schedulers" }}
{{- $_ := set $all . (get $given . | default list) }}
{{- end }}
{{- toJson $all }}
{{- end }}

{{/* Takes (list $ PART...). If one of those is confined, the lines that narrow a namespaceSelector. Else nothing. */}}
{{- define "drover.andMoved" -}}
{{- $confined := false }}
{{- range (include "drover.moveOver" (first .) | fromJson).namespaces }}
{{- $confined = or $confined (has . (rest $)) }}
{{- end }}
{{- if $confined }}matchLabels: {drover.dev/moved: "true"}{{ end }}
{{- end }}

{{/* Likewise, but a whole namespaceSelector. */}}
{{- define "drover.onlyMoved" -}}
{{- with include "drover.andMoved" . }}namespaceSelector: { {{- . -}} }{{ end }}
{{- end }}

{{/* The names that Drover's scheduler answers to, as JSON. */}}
{{- define "drover.schedulerNames" -}}
{{- $names := .Values.scheduler.names }}
{{- range (include "drover.moveOver" . | fromJson).schedulers }}
{{- $names = without $names . }}
{{- end }}
{{- if not $names }}{{ fail "scheduler.names needs a name that is not in moveOver.schedulers" }}{{ end }}
{{- toJson $names }}
{{- end }}

{{/* The scheduler of a job's pods that name none. */}}
{{- define "drover.usualScheduler" -}}
{{ if .Values.scheduler.enabled }}{{ include "drover.schedulerNames" . | fromJsonArray | first }}{{ else }}default-scheduler{{ end }}
{{- end }}

{{/* The other schedulers whose pods go to Drover's instead, as JSON. */}}
{{- define "drover.rerouted" -}}
{{ ternary (include "drover.moveOver" . | fromJson).schedulers list .Values.scheduler.enabled | toJson }}
{{- end }}
