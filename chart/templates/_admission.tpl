{{/* What the webhook and the admission policies share. */}}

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

{{/* Takes the expression of a pod's spec. */}}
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

{{/* The rules that match pods, and Kubernetes' own kinds that make them. */}}
{{- define "drover.podRules" -}}
- {apiGroups: [""], apiVersions: [v1], resources: [pods, replicationcontrollers], operations: [CREATE, UPDATE]}
- apiGroups: [apps]
  apiVersions: [v1]
  resources: [deployments, replicasets, statefulsets, daemonsets]
  operations: [CREATE, UPDATE]
- {apiGroups: [batch], apiVersions: [v1], resources: [jobs, cronjobs], operations: [CREATE, UPDATE]}
{{- end }}

{{/* As NAMESPACE/NAME. They make pods from objects that the policies have checked, so they act for whoever made those. */}}
{{- define "drover.controllers" -}}
{{- $accounts := prepend .Values.queues.controllers (printf "%s/drover-operator" .Release.Namespace) }}
{{- range list "deployment" "replicaset" "replication" "statefulset" "daemon-set" "job" "cronjob" }}
{{- $accounts = append $accounts (printf "kube-system/%s-controller" .) }}
{{- end }}
{{- toJson $accounts }}
{{- end }}

{{- define "drover.byController" -}}
{{- $names := list }}
{{- range include "drover.controllers" . | fromJsonArray }}
{{- $names = append $names (printf "system:serviceaccount:%s" (replace "/" ":" .)) }}
{{- end -}}
request.userInfo.username in {{ toJson $names }}
{{- end }}
