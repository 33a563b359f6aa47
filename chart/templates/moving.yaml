{{/* The policies under which the operator runs jobs that other controllers, and their CRDs, were made for. */}}
{{- if .Values.operator.enabled }}
{{- $kinds := include "drover.kinds" . | fromYaml }}
{{ include "drover.policy" (list $ "progress") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      # The annotation holds its job's UID, which nobody knows before the job is made.
      {{- range $group, $plurals := $kinds }}
      - {apiGroups: [{{ $group }}], apiVersions: ["*"], resources: {{ toJson $plurals }}, operations: [UPDATE]}
      {{- end }}
  validations:
    # Without it the job is adopted anew, so `kubectl replace` may leave it out.
    - reason: Forbidden
      expression: >-
        !object.metadata.?annotations[?'drover.dev/progress'].hasValue() ||
        object.metadata.?annotations[?'drover.dev/progress'] == oldObject.metadata.?annotations[?'drover.dev/progress'] ||
        request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:drover-operator'
      message: only Drover writes the annotation drover.dev/progress. Leave it out, or as it was
{{- with (include "drover.moveOver" . | fromJson).controllers }}
{{- $users := list }}
{{- range . }}
{{- $users = append $users (printf "system:serviceaccount:%s" (replace "/" ":" .)) }}
{{- end }}
---
{{- /* None of these controllers can be told to skip a namespace, and each would undo what the operator does. */}}
{{ include "drover.policy" (list $ "other-controllers") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      {{- range $group, $plurals := $kinds }}
      - apiGroups: [{{ $group }}]
        apiVersions: ["*"]
        resources: [{{ range $plurals }}{{ . }}, {{ . }}/status, {{ end }}]
        operations: [UPDATE]
      {{- end }}
      {{- $children := dict
        "" "pods, pods/eviction, services, configmaps, secrets, serviceaccounts, persistentvolumeclaims"
        "apps" "statefulsets" "batch" "jobs" "autoscaling" "horizontalpodautoscalers"
        "networking.k8s.io" "networkpolicies" "rbac.authorization.k8s.io" "roles, rolebindings"
        "scheduling.volcano.sh" "podgroups, podgroups/status" "scheduling.x-k8s.io" "podgroups, podgroups/status" }}
      {{- range $group, $resources := $children }}
      - {apiGroups: [{{ quote $group }}], apiVersions: ["*"], resources: [{{ $resources }}], operations: [CREATE, UPDATE, DELETE]}
      {{- end }}
  matchConditions:
    - name: by-another-controller
      expression: request.userInfo.username in {{ toJson $users }}
    - name: not-its-own-certificates-or-locks
      expression: >-
        !(request.resource.resource in ['secrets', 'configmaps'] &&
          request.userInfo.username.startsWith('system:serviceaccount:' + request.namespace + ':'))
  validations:
    - reason: Forbidden
      expression: "false"
      message: Drover runs the jobs of this namespace
{{- end }}
{{- end }}
