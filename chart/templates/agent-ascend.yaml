{{- if .Values.agent.enabled }}
{{- $component := dict "root" $ "name" "agent" }}
# On a node with Ascend chips, the agent reads Huawei's fault tables and writes its two reports of the node.
{{- range list "kube-system" "mindx-dl" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: drover-agent-ascend
  namespace: {{ . }}
  labels: {{- include "drover.labels" $component | nindent 4 }}
rules:
  # A report is named for its node, which RBAC cannot express. The admission policy below does.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: drover-agent-ascend
  namespace: {{ . }}
  labels: {{- include "drover.labels" $component | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: drover-agent-ascend}
subjects:
  - {kind: ServiceAccount, name: drover-agent, namespace: {{ $.Release.Namespace }}}
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: drover-agent-ascend
  labels: {{- include "drover.labels" $component | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE, UPDATE, DELETE]}
  matchConditions:
    - name: by-an-agent
      expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:drover-agent"
    - name: where-huawei-looks
      expression: request.namespace in ["kube-system", "mindx-dl"]
  variables:
    - name: node
      expression: request.userInfo.?extra[?"authentication.kubernetes.io/node-name"][?0].orValue("")
  validations:
    - reason: Forbidden
      message: an agent may write only its own node's reports
      expression: >-
        dyn(variables).node != "" && (object == null ? oldObject : object).metadata.name ==
        (request.namespace == "mindx-dl" ? "mindx-dl-nodeinfo-" : "mindx-dl-deviceinfo-") + dyn(variables).node
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: drover-agent-ascend
  labels: {{- include "drover.labels" $component | nindent 4 }}
spec:
  policyName: drover-agent-ascend
  validationActions: [Deny]
{{- end }}
