{{/* What the card guard's policies and its hooks share. objects/card_variables.py has the same rules. */}}

{{/* The level of namespaces that have no label drover.dev/card-guard. Without the agent there is nothing to guard. */}}
{{- define "drover.cardGuard" -}}
{{- $level := dig "tenants" "cardGuard" "basic" .Values.AsMap | toString }}
{{- if not (has $level (list "none" "basic" "strict")) }}{{ fail "tenants.cardGuard must be none, basic or strict" }}{{ end }}
{{- if and (eq $level "strict") (not (and .Values.operator.enabled .Values.webhook.enabled)) }}
{{- fail "tenants.cardGuard=strict needs the operator and its webhook" }}
{{- end }}
{{- $level }}
{{- end }}

{{/* Takes (list $ LEVEL). Selects the namespaces that are guarded at least so closely. */}}
{{- define "drover.guarded" -}}
{{- $enough := ternary (list "strict") (list "basic" "strict") (eq (last .) "strict") -}}
{{- $less := ternary (list "none" "basic") (list "none") (eq (last .) "strict") -}}
matchExpressions:
  {{- if has (include "drover.cardGuard" (first .)) $enough }}
  - {key: drover.dev/card-guard, operator: NotIn, values: {{ toJson $less }}}
  {{- else }}
  - {key: drover.dev/card-guard, operator: In, values: {{ toJson $enough }}}
  {{- end }}
  - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, {{ (first .).Release.Namespace | quote }}]}
{{- end }}

{{/* The requests that bring a pod new containers. */}}
{{- define "drover.containerRules" -}}
- {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
- {apiGroups: [""], apiVersions: [v1], resources: [pods/ephemeralcontainers], operations: [UPDATE]}
{{- end }}

{{/* Those containers, but for privileged ones, which see every card in any case. */}}
{{- define "drover.newContainers" -}}
(oldObject == null ? object.spec.?initContainers.orValue([]) + object.spec.?containers.orValue([]) :
  object.spec.?ephemeralContainers.orValue([]).filter(c,
    !oldObject.spec.?ephemeralContainers.orValue([]).exists(old, old.name == c.name))
).filter(c, !c.?securityContext.?privileged.orValue(false))
{{- end }}

{{/* Whether the container `c` tells a vendor's runtime which cards to add. */}}
{{- define "drover.namesCards" -}}
c.?env.orValue([]).exists(e, e.name in ['NVIDIA_VISIBLE_DEVICES', 'ASCEND_VISIBLE_DEVICES'] && (has(e.valueFrom) ?
  e.name != 'ASCEND_VISIBLE_DEVICES' || !e.valueFrom.?fieldRef.?fieldPath.orValue('')
    .matches("^metadata[.]annotations[[]'huawei[.]com/Ascend[0-9A-Za-z]+']$") :
  !(e.?value.orValue('') in ['', 'void', 'none'])))
{{- end }}
