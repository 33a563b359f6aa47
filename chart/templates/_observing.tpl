{{/* token or open, for a component. The agent's metrics were released open, so with auto they close only on a first
install. `helm template` sees no cluster, and cannot tell that from an upgrade. */}}
{{- define "drover.metricsAccess" -}}
{{- $access := (.root.Values.metrics).access | default "auto" | toString }}
{{- if not (has $access (list "auto" "token" "open")) }}{{ fail "metrics.access must be auto, token or open" }}{{ end }}
{{- if ne $access "auto" }}
{{- $access }}
{{- else if ne .name "agent" -}}
token
{{- else }}
{{- with lookup "apps/v1" "DaemonSet" .root.Release.Namespace "drover-agent" }}
{{- contains "--metrics-access=token" (toJson .spec.template.spec.containers) | ternary "token" "open" }}
{{- else }}
{{- empty (lookup "v1" "Namespace" "" "kube-system") | ternary "open" "token" }}
{{- end }}
{{- end }}
{{- end }}

{{/* A component's flags for its logs and metrics, as items for a list in brackets. */}}
{{- define "drover.observingFlags" -}}
{{- $format := .root.Values.logFormat | default "text" | toString }}
{{- if not (has $format (list "text" "json")) }}{{ fail "logFormat must be text or json" }}{{ end -}}
--log-format={{ $format }}, --metrics-access={{ include "drover.metricsAccess" . }}
{{- end }}

{{/* The annotations of a pod whose metrics are on this port. Takes (list $ 8080). */}}
{{- define "drover.scrapeAnnotations" -}}
{{- $all := dict "prometheus.io/scrape" "true" "prometheus.io/port" (toString (last .)) }}
{{- ((first .).Values.metrics).annotations | default false | ternary $all dict | toJson }}
{{- end }}
