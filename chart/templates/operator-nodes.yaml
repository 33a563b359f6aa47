{{/* What the operator may do with nodes, beyond reading them. */}}
{{- if .Values.operator.enabled }}
{{- $labels := include "drover.labels" (dict "root" $ "name" "operator") }}
{{- $rbac := "rbac.authorization.k8s.io" }}
{{- $subject := dict "kind" "ServiceAccount" "namespace" .Release.Namespace "name" "drover-operator" }}
apiVersion: {{ $rbac }}/v1
kind: Role
metadata:
  name: drover-operator
  namespace: kube-node-lease
  labels: {{- $labels | nindent 4 }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list]} # For when a node was last heard of.
---
apiVersion: {{ $rbac }}/v1
kind: RoleBinding
metadata:
  name: drover-operator
  namespace: kube-node-lease
  labels: {{- $labels | nindent 4 }}
roleRef: {apiGroup: {{ $rbac }}, kind: Role, name: drover-operator}
subjects: [{{ toJson $subject }}]
{{- if int (dig "quarantine" "mostPercent" 10 .Values.operator) }}
---
apiVersion: {{ $rbac }}/v1
kind: ClusterRole
metadata:
  name: drover-quarantine
  labels: {{- $labels | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [patch]} # RBAC cannot name fields, so the policy below does.
---
apiVersion: {{ $rbac }}/v1
kind: ClusterRoleBinding
metadata:
  name: drover-quarantine
  labels: {{- $labels | nindent 4 }}
roleRef: {apiGroup: {{ $rbac }}, kind: ClusterRole, name: drover-quarantine}
subjects: [{{ toJson $subject }}]
---
{{ include "drover.policy" (list $ "quarantine") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes], operations: [UPDATE]}
  matchConditions:
    - name: by-the-operator
      expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:drover-operator"
  variables:
    - name: nodes
      expression: "[dyn(object), dyn(oldObject)]"
    - name: taints
      expression: >-
        dyn(variables).nodes.map(node, node.?spec.?taints.orValue([])
          .filter(taint, taint.key != 'drover.dev/quarantined' || taint.effect != 'NoSchedule'))
    - name: specs
      expression: dyn(variables).nodes.map(node, node.?spec.orValue({}))
    - name: notes
      expression: dyn(variables).nodes.map(node, node.metadata.?annotations.orValue({}))
  validations:
    - reason: Forbidden
      message: the operator may change nothing of a node but its quarantine
      expression: >-
        dyn(variables).taints[0] == dyn(variables).taints[1] &&
        dyn(variables).specs.all(spec, spec.all(key, key == 'taints' || dyn(variables).specs[0][?key] == dyn(variables).specs[1][?key])) &&
        dyn(variables).notes.all(notes, notes.all(key,
          key == 'drover.dev/quarantine' || dyn(variables).notes[0][?key] == dyn(variables).notes[1][?key])) &&
        ['labels', 'finalizers', 'ownerReferences'].all(key,
          dyn(variables).nodes[0].metadata[?key] == dyn(variables).nodes[1].metadata[?key])
{{- end }}
{{- end }}
