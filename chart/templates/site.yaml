{{- $labels := include "drover.labels" (dict "root" $ "name" "site") }}
# The settings that shape a job's pods, so that a dry run builds those that the operator would.
apiVersion: v1
kind: ConfigMap
metadata:
  name: drover-site
  namespace: kube-public
  labels: {{- $labels | nindent 4 }}
data:
  version: "1"
  image: {{ include "drover.image" . | quote }}
  scheduler: {{ include "drover.usualScheduler" . | quote }}
  rerouted: {{ include "drover.rerouted" . | fromJsonArray | join " " | quote }}
  moveOver: {{ include "drover.moveOver" . | quote }}
  rdmaResource: {{ .Values.jobs.rdmaResource | quote }}
  keepDemands: {{ not .Values.agent.enabled | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: drover-site
  namespace: kube-public
  labels: {{- $labels | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [drover-site], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: drover-site
  namespace: kube-public
  labels: {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: drover-site}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
