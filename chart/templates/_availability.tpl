{{/* A container's probes. Takes a dict with "port", and "host" and "period" (of the readiness probe) if need be.
A restart cures only a process that is stuck, so one that is merely starved has ten minutes to start and two to answer. */}}
{{- define "drover.probes" -}}
{{- $live := merge (dict "path" "/livez") (pick . "port" "host" "scheme") -}}
startupProbe: {httpGet: {{ toJson $live }}, periodSeconds: 1, timeoutSeconds: 3, failureThreshold: 600}
livenessProbe: {httpGet: {{ toJson $live }}, periodSeconds: 20, timeoutSeconds: 15, failureThreshold: 7}
readinessProbe:
  httpGet: {{ merge (dict "path" "/readyz") $live | toJson }}
  periodSeconds: {{ .period | default 1 }}
  timeoutSeconds: 5
{{- end }}

{{/* "true" if a pod with these values could move: two nodes or more would take it. A budget would otherwise block the
drain of the only one for ever. `helm template` sees no nodes. */}}
{{- define "drover.canMove" -}}
{{- $homes := 0 }}
{{- range $node := (lookup "v1" "Node" "" "").items }}
{{- $suits := true }}
{{- range $key, $value := $.nodeSelector }}
{{- $suits = and $suits (eq (dig "metadata" "labels" $key "" $node) (toString $value)) }}
{{- end }}
{{- range $taint := $node.spec.taints }}
{{- /* Kubernetes' own taints, such as a cordon's, pass. */}}
{{- $borne := or (eq $taint.effect "PreferNoSchedule") (hasPrefix "node.kubernetes.io/" $taint.key) }}
{{- range $.tolerations }}
{{- $names := and (has (.key | default "") (list "" $taint.key)) (has (.effect | default "") (list "" $taint.effect)) }}
{{- $agrees := or (eq (.operator | default "") "Exists") (eq (.value | default "") ($taint.value | default "")) }}
{{- $borne = or $borne (and $names $agrees) }}
{{- end }}
{{- $suits = and $suits $borne }}
{{- end }}
{{- $homes = add $homes (ternary 1 0 $suits) }}
{{- end }}
{{- gt $homes 1 }}
{{- end }}

{{/* The PodDisruptionBudget of a component that elects a leader. */}}
{{- define "drover.disruptionBudget" -}}
{{- $values := index .root.Values .name }}
{{- $wanted := dig "disruptionBudgets" "auto" .root.Values.AsMap | toString }}
{{- if not (has $wanted (list "auto" "true" "false")) }}{{ fail "disruptionBudgets must be auto, true or false" }}{{ end }}
{{- if and (gt (int $values.replicas) 1) (eq "true" (or (and (ne $wanted "auto") $wanted) (include "drover.canMove" $values))) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: drover-{{ .name }}
  namespace: {{ .root.Release.Namespace }}
  labels: {{- include "drover.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "drover.selector" . | nindent 6 }}
{{- end }}
{{- end }}
