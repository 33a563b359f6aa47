{{/* The operator acts for whoever wrote a job. These policies keep it from lending them its rights. */}}
{{- if .Values.operator.enabled }}
{{- $kinds := include "drover.kinds" . | fromYaml }}
{{- if dig "tenants" "checkAuthors" true .Values.AsMap }}
{{ include "drover.policy" (list $ "authors") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      {{- range $group, $plurals := $kinds }}
      - {apiGroups: [{{ $group }}], apiVersions: ["*"], resources: {{ toJson $plurals }}, operations: [CREATE, UPDATE]}
      {{- end }}
  matchConditions: {{- include "drover.worthChecking" . | nindent 4 }}
  variables:
    - name: spec
      expression: object.?spec.orValue({})
    - name: notes
      expression: object.metadata.?annotations.orValue({})
    - name: ring
      expression: object.metadata.?labels[?'ring-controller.atlas'].hasValue()
    - name: authored # Whoever may edit a job may label it, suspend it and resume it.
      expression: >-
        oldObject == null || (dyn(variables).ring && !oldObject.metadata.?labels[?'ring-controller.atlas'].hasValue()) ||
        [object, oldObject].exists(either,
          either.?spec.orValue({}).exists(key, !(key in ['runPolicy', 'suspend']) &&
            dyn(variables).spec[?key] != oldObject.?spec[?key]) ||
          either.metadata.?annotations.orValue({}).exists(key, key.startsWith('drover.dev/') &&
            key != 'drover.dev/suspend' && dyn(variables).notes[?key] != oldObject.metadata.?annotations[?key]))
  validations:
    {{- $needs := list
      (list "true" "create" "" "pods" "A job runs pods")
      (list "dyn(variables).notes[?'drover.dev/tensorboard-service'].orValue('').matches('NodePort|LoadBalancer')"
        "create" "" "services" "This job's TensorBoard is served outside the cluster")
      (list "dyn(variables).spec.?volumes.orValue([]).exists(v, has(v.volumeClaim))"
        "create" "" "persistentvolumeclaims" "This job makes a claim")
      (list "size(dyn(variables).spec.?elasticPolicy.?metrics.orValue([])) > 0"
        "create" "autoscaling" "horizontalpodautoscalers" "This job is scaled by metrics")
      (list "dyn(variables).ring" "patch" "" "configmaps" "This job's rank table is written into a ConfigMap") }}
    {{- range $needs }}
    {{- $verb := index . 1 }}{{ $resource := index . 3 }}
    - reason: Forbidden
      expression: >-
        !dyn(variables).authored || !({{ first . }}) ||
        authorizer.group('{{ index . 2 }}').resource('{{ $resource }}').namespace(request.namespace).check('{{ $verb }}').allowed()
      message: >-
        {{ last . }}, so its author needs the right to {{ $verb }} {{ $resource }} in its namespace. Ask an
        administrator for that, or for Kubernetes' role edit there
    {{- end }}
---
{{- end }}
{{- /* Each Role of a job in the pod's namespace is a parameter in turn. This holds while no operator runs. */}}
{{ include "drover.policy" (list $ "launchers" "paramRef: {selector: {matchExpressions: [{key: drover.dev/job-uid, operator: Exists}]}, parameterNotFoundAction: Allow}") }}
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: rbac.authorization.k8s.io/v1, kind: Role}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  validations:
    - reason: Forbidden
      expression: >-
        params == null ||
        object.metadata.?labels[?'drover.dev/job-uid'] == params.metadata.labels[?'drover.dev/job-uid'] ||
        !has(params.rules) || params.rules == null ||
        !params.rules.exists(rule, object.metadata.name in rule.?resourceNames.orValue([]))
      message: an MPI launcher may still enter a pod of this name
      messageExpression: >-
        'the Role ' + params.metadata.name + ' still lets an MPI launcher enter a pod named ' + object.metadata.name +
        '. Choose another name, or delete that job'
---
{{ include "drover.policy" (list $ "operator") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [secrets, serviceaccounts, persistentvolumeclaims]
        operations: [CREATE, UPDATE, DELETE]
      - apiGroups: [rbac.authorization.k8s.io]
        apiVersions: [v1]
        resources: [roles, rolebindings]
        operations: [CREATE, UPDATE, DELETE]
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/exec], operations: [CONNECT]}
  matchConditions:
    - name: by-the-operator
      expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:drover-operator"
    - name: not-its-own-secrets
      expression: request.namespace != "{{ .Release.Namespace }}" || request.resource.resource != "secrets"
  validations:
    - reason: Forbidden
      expression: request.operation != "CONNECT"
      message: the operator holds the right to exec only to pass it on to MPI launchers
    - reason: Forbidden
      expression: >-
        request.operation == "CONNECT" ||
        dyn(oldObject == null ? object : oldObject).metadata.?ownerReferences.orValue([]).exists(owner,
          owner.apiVersion.split('/')[0] in {{ keys $kinds | sortAlpha | toJson }})
      message: the operator may write only what belongs to a job
{{- end }}
