{{/* CEL for the webhook and the policies. Each takes the expression of a pod's spec. */}}

{{/* Every name in objects/spellings.py matches one of these two. */}}
{{- define "drover.cardNames" -}}
^(nvidia[.]com/(gpu|mig-[0-9].*)|huawei[.]com/(npu|Ascend[0-9].*)|drover[.]dev/card)$
{{- end }}
{{- define "drover.shareNames" -}}
^(nvidia[.]com/gpu(mem|cores).*|drover[.]dev/card-.*|baidu[.]com/.+_cgpu.*|volcano[.]sh/v?gpu-.*|aliyun[.]com/gpu-mem)$
{{- end }}

{{/* Takes (list SPEC PATTERN). Kubernetes wants a limit for every such resource, so requests need no look. */}}
{{- define "drover.asksFor" -}}
({{ first . }}.?containers.orValue([]) + {{ first . }}.?initContainers.orValue([])).exists(c,
  c.?resources.?limits.orValue({}).exists(n, n.matches('{{ last . }}') && string(c.resources.limits[n]) != '0'))
{{- end }}

{{- define "drover.asksForCards" -}}
{{ include "drover.asksFor" (list . (printf "%s|%s" (include "drover.cardNames" .) (include "drover.shareNames" .))) }}
{{- end }}

{{/* The rules that match jobs of every kind, and PodGroups. */}}
{{- define "drover.gangRules" -}}
{{- range $group, $plurals := include "drover.kinds" . | fromYaml }}
- {apiGroups: [{{ $group }}], apiVersions: ["*"], resources: {{ toJson $plurals }}, operations: [CREATE, UPDATE]}
{{- end }}
- apiGroups: [scheduling.volcano.sh, scheduling.x-k8s.io]
  apiVersions: ["*"]
  resources: [podgroups]
  operations: [CREATE, UPDATE]
{{- end }}
