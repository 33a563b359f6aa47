{{- if .Values.operator.enabled }}
{{- $component := dict "root" $ "name" "operator" }}
{{- $kinds := include "drover.kinds" . | fromYaml }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: drover-operator
  labels: {{- include "drover.labels" $component | nindent 4 }}
rules:
  {{- range $group, $plurals := $kinds }}
  - apiGroups: [{{ $group }}]
    resources: {{ toJson $plurals }}
    verbs: [list, watch, patch, delete] # Annotated under another project's CRD. Deleted when their time to live is up.
  - apiGroups: [{{ $group }}]
    resources: [{{ range $plurals }}{{ . }}/status, {{ end }}]
    verbs: [patch]
  - apiGroups: [{{ $group }}]
    resources: [{{ range $plurals }}{{ . }}/finalizers, {{ end }}] # For blockOwnerDeletion on their children.
    verbs: [update]
  {{- end }}
  - apiGroups: [""]
    resources: [pods, services, configmaps, secrets, serviceaccounts, persistentvolumeclaims]
    verbs: &children [get, list, watch, create, patch, delete]
  - apiGroups: [scheduling.volcano.sh]
    resources: [podgroups]
    verbs: *children
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    verbs: *children
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: *children
  - apiGroups: [apps]
    resources: [deployments]
    verbs: *children
  - apiGroups: [batch]
    resources: [jobs] # To adopt the launcher that mpi-operator runs through one.
    verbs: [get, delete]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: *children
  - apiGroups: [""]
    resources: [pods/log] # For the last lines of a replica that failed.
    verbs: [get]
  - apiGroups: [""]
    resources: [pods/exec] # Never used: RBAC lets it grant an MPI launcher only what it holds itself.
    verbs: [get, create]
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch, create]
  - apiGroups: [""]
    resources: [resourcequotas] # To make all of a gang's pods, or none.
    verbs: [list]
  - apiGroups: [drover.dev]
    resources: [nodecards]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [namespaces] # For the queue and the receivers that each names.
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  {{- if .Values.webhook.enabled }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [drover-webhook]
    verbs: [list, watch, patch] # It writes the certificate that the API server is to trust.
  # For the queue of a pod that joins a PodGroup.
  - {apiGroups: [""], resources: [namespaces], verbs: [get]}
  - {apiGroups: [scheduling.x-k8s.io], resources: [podgroups], verbs: [get]}
  {{- end }}
---
{{ include "drover.account" $component }}
---
{{- $scheduler := include "drover.usualScheduler" . }}
{{- $args := list "--image" (include "drover.image" .) "--image-pull-policy" .Values.image.pullPolicy "--scheduler" $scheduler }}
{{- with .Values.jobs }}
{{- $args = concat $args (list "--cluster-domain" .clusterDomain "--rdma-resource" .rdmaResource "--tensorboard-image" .tensorboardImage) }}
{{- end }}
{{- $args = append $args (printf "--node-lost-after=%d" (int (.Values.operator.nodeLostAfter | default 60))) }}
{{- $args = append $args (printf "--quarantine-jobs=%d" (int (dig "quarantine" "jobs" 3 .Values.operator))) }}
{{- $args = append $args (printf "--quarantine-percent=%d" (int (dig "quarantine" "mostPercent" 10 .Values.operator))) }}
{{- $move := include "drover.moveOver" . | fromJson }}
{{- range $flag, $on := dict "--moved-namespaces" (has "operator" $move.namespaces) "--adopt" $move.adopt }}
{{- $args = ternary (append $args $flag) $args $on }}
{{- end }}
{{- range include "drover.rerouted" . | fromJsonArray }}
{{- $args = append $args (printf "--reroute=%s" .) }}
{{- end }}
{{- range .Values.jobs.pullSecrets }}
{{- $args = append $args (printf "--pull-secret=%s" .) }}
{{- end }}
{{- if not .Values.agent.enabled }}
{{- $args = append $args "--keep-demands" }}
{{- else if .Values.agent.mps }}
{{- $args = append $args "--mps" }}
{{- end }}
{{- if .Values.webhook.enabled }}
{{- $args = append $args (printf "--webhook-port=%d" (int .Values.webhook.port)) }}
{{- end }}
{{- with .Values.notifications }}
{{- range .allow }}
{{- if not (regexMatch "^https?://([*][.])?[^*/?#@ ]+(/[^?#%; ]*)?$" (toString .)) }}
{{- fail (printf "notifications.allow has %q. Write it like https://hooks.example.com/team or https://*.example.com, with no user or query." (toString .)) }}
{{- end }}
{{- $args = append $args (printf "--notify-allow=%s" .) }}
{{- end }}
{{- range $receiver, $namespaces := .namespaces }}
{{- $args = append $args (printf "--receiver-for=%s=%s" $receiver (join "," $namespaces)) }}
{{- end }}
{{- end }}
{{ include "drover.elected" (set $component "args" $args) }}
{{- end }}
