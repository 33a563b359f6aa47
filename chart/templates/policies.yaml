{{/* A policy's binding, and its head up to `spec`. Takes (list $ NAME), and then any more lines for the binding. */}}
{{- define "drover.policy" -}}
{{- $labels := include "drover.labels" (dict "root" (first .) "name" "policies") -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: drover-{{ index . 1 }}
  labels: {{- $labels | nindent 4 }}
spec:
  policyName: drover-{{ index . 1 }}
  validationActions: [Deny]
  {{- /* These concern other people's work, so they reach only as far as the part of Drover that they serve. */}}
  {{- $parts := dict "authors" "operator" "launchers" "operator" "other-controllers" "operator" "links" "webhook"
    "submitters" "webhook" "card-variables" "webhook" "card-images" "webhook" "card-annotations" "webhook" }}
  {{- with include "drover.onlyMoved" (list (first .) (get $parts (index . 1))) }}
  matchResources: { {{- . -}} }
  {{- end }}
  {{- range slice . 2 }}
  {{ . }}
  {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: drover-{{ index . 1 }}
  labels: {{- $labels | nindent 4 }}
{{- end }}

{{/*
Variables, each a list with an item for the new object and, in an update, one for the old:
`pods` has its pod templates, or the pod that it is; `notes` has its own annotations, then those of each template.
*/}}
{{- define "drover.templateVariables" -}}
- name: objects
  expression: "oldObject == null ? [object] : [object, oldObject]"
- name: each
  expression: "oldObject == null ? [0] : [0, 1]"
- name: roles # Kubeflow's kinds and AscendJob keep them in a map, each under a name of its own.
  expression: >-
    dyn(variables).objects.map(o, o.?spec.orValue({}).filter(k, k.endsWith('eplicaSpecs')).map(k, o.spec[k]))
- name: pods
  expression: >-
    dyn(variables).each.map(i, request.kind.kind == 'Pod' ? [dyn(variables).objects[i]] :
      ([dyn(variables).objects[i].?spec.orValue({}), dyn(variables).objects[i].?spec.?jobTemplate.?spec.orValue({})]
        + dyn(variables).objects[i].?spec.?tasks.orValue([])
        + dyn(variables).roles[i][?0].orValue({}).map(role, dyn(variables).roles[i][0][role])
      ).filter(holder, holder.?template.hasValue()).map(holder, holder.template))
- name: notes
  expression: >-
    dyn(variables).each.map(i,
      ([dyn(variables).objects[i]] + dyn(variables).pods[i]).map(one, one.?metadata.?annotations.orValue({})))
{{- end }}

{{/* Most requests would pass anyway. This spares the API server the work of finding that out. */}}
{{- define "drover.worthChecking" -}}
- name: worth-checking
  expression: >-
    !({{ include "drover.byController" . }}) &&
    (oldObject == null || object.metadata.?annotations != oldObject.metadata.?annotations ||
      object.metadata.?labels != oldObject.metadata.?labels || object.?spec != oldObject.?spec)
{{- end }}

{{- if .Values.queues.enforce }}
{{- $queue := "scheduling.volcano.sh/queue-name" }}
{{- $queues := "authorizer.group('scheduling.volcano.sh').resource('queues')" }}
{{ include "drover.policy" (list $ "links") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      {{- include "drover.gangRules" . | nindent 6 }}
      {{- include "drover.podRules" . | nindent 6 }}
      - {apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [CREATE, UPDATE]}
  matchConditions: {{- include "drover.worthChecking" . | nindent 4 }}
  variables:
    {{- include "drover.templateVariables" . | nindent 4 }}
    - name: isGang
      expression: "!(request.kind.group in ['', 'apps', 'batch'])"
    - name: annotated
      expression: >-
        dyn(variables).notes.map(notes, notes.map(one, one[?'{{ $queue }}'].orValue(''))
          .map(name, type(name) == string ? name.trim() : ''))
    - name: stated # Volcano's CRDs put `default` where a spec has no queue, so there it names none.
      expression: >-
        dyn(variables).objects.map(o,
          [o.?spec.?queue, o.?spec.?schedulingPolicy.?queue, o.?spec.?runPolicy.?schedulingPolicy.?queue]
            .map(name, name.orValue('')).filter(name, name != '' && name != 'default'))
    - name: fallsBack # It will be charged to its namespace's queue. A pod in a PodGroup is charged with the group.
      expression: >-
        dyn(variables).each.map(i, dyn(variables).isGang ?
          size(dyn(variables).stated[i]) == 0 && dyn(variables).annotated[i].all(name, name == '') :
          dyn(variables).pods[i].exists(pod,
            pod.?metadata.?annotations[?'{{ $queue }}'].orValue('').trim() == '' &&
            (pod.?spec.?schedulerName.orValue('') in {{ include "drover.schedulerNames" . }} &&
              pod.spec.?nodeName.orValue('') == '' ?
              pod.?metadata.?annotations[?'scheduling.k8s.io/group-name'].orValue('') == '' &&
              pod.?metadata.?annotations[?'scheduling.volcano.sh/group-name'].orValue('') == '' &&
              pod.?metadata.?labels[?'pod-group.scheduling.sigs.k8s.io'].orValue('') == '' &&
              pod.?metadata.?labels[?'scheduling.x-k8s.io/pod-group'].orValue('') == '' :
              has(pod.spec) && {{ include "drover.asksForCards" "pod.spec" | nindent 14 }})))
    - name: fallback
      expression: >-
        [dyn(namespaceObject).?metadata.?annotations[?'{{ $queue }}'].orValue('').trim(), 'default']
          .filter(name, name != '')[0]
    - name: queues
      expression: >-
        dyn(variables).each.map(i, dyn(variables).stated[i] +
          dyn(variables).annotated[i].filter(name, name != '') + (dyn(variables).fallsBack[i] ? [dyn(variables).fallback] : []))
    - name: entered # All of them when the work itself changes. Anyone may label it, suspend it or delete it.
      expression: >-
        oldObject == null || (request.kind.kind != 'Pod' && object.?spec != oldObject.?spec &&
          !object.?spec.?suspend.orValue(false) && !object.?spec.?runPolicy.?suspend.orValue(false)) ||
          (dyn(variables).isGang && dyn(variables).notes[1][0][?'drover.dev/suspend'].hasValue() &&
            dyn(variables).notes[0][0][?'drover.dev/suspend'] != dyn(variables).notes[1][0][?'drover.dev/suspend']) ?
          dyn(variables).queues[0] : dyn(variables).queues[0].filter(name, !(name in dyn(variables).queues[1]))
    - name: names
      expression: dyn(variables).entered.map(name, string(name))
  validations:
    # One for each of two queues. A loop would soon spend an expression's budget, and could not say which it was.
    {{- range list "dyn(variables).names.min()" "dyn(variables).names.max()" }}
    - reason: Forbidden
      expression: size(dyn(variables).names) == 0 || {{ $queues }}.name({{ . }}).check('use').allowed()
      message: you are not linked to this queue
      messageExpression: >-
        request.userInfo.username + ' is not linked to the queue ' + {{ . }} +
        '. Choose one that `drover queue list` says you may use, or ask an administrator to run: drover queue link ' +
        {{ . }} + ' --user ' + request.userInfo.username
    {{- end }}
    - reason: Forbidden
      expression: dyn(variables).names.all(name, name in [dyn(variables).names.min(), dyn(variables).names.max()])
      message: it names more than two queues, and its pods are charged to one. Name that one alone
---
{{ include "drover.policy" (list $ "submitters") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      {{- include "drover.gangRules" . | nindent 6 }}
      {{- include "drover.podRules" . | nindent 6 }}
  matchConditions: {{- include "drover.worthChecking" . | nindent 4 }}
  variables:
    {{- include "drover.templateVariables" . | nindent 4 }}
    - name: named
      expression: dyn(variables).notes.map(notes, notes.map(one, one[?'drover.dev/submitter'].orValue('')))
    - name: honest
      expression: >-
        dyn(variables).named[0].all(name, name in ['', request.userInfo.username] || name in dyn(variables).named[?1].orValue([]))
        && (oldObject == null || dyn(variables).named[0][0] == dyn(variables).named[1][0])
  validations:
    - reason: Forbidden
      expression: dyn(variables).honest || authorizer.group('drover.dev').resource('submitters').check('assign').allowed()
      message: the annotation drover.dev/submitter names whoever made the object. Leave it out, or as it was
---
{{ include "drover.policy" (list $ "annotations") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods, pods/status, pods/binding, bindings]
        operations: [CREATE, UPDATE]
  validations:
    {{- range $annotation, $right := dict "drover.dev/cards" "cards" "drover.dev/ticket" "tickets" }}
    - reason: Forbidden
      expression: >-
        object.metadata.?annotations[?'{{ $annotation }}'] ==
          (oldObject == null ? optional.none() : oldObject.metadata.?annotations[?'{{ $annotation }}']) ||
        authorizer.group('drover.dev').resource('{{ $right }}').check('assign').allowed()
      message: only Drover writes the annotation {{ $annotation }}. Leave it out, or as it was
    {{- end }}
---
{{ include "drover.policy" (list $ "usage") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [drover.dev], apiVersions: ["*"], resources: [usages], operations: [CREATE, UPDATE, DELETE]}
  validations:
    # Every right in one's own namespace is not enough. It takes one that holds in all of them.
    - reason: Forbidden
      expression: authorizer.group('drover.dev').resource('usages').check('delete').allowed()
      message: only Drover's scheduler and the cluster's administrators change a Usage
{{- if not (include "drover.moveOver" . | fromJson).leaveQueues }}
---
{{ include "drover.policy" (list $ "queues") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [scheduling.volcano.sh]
        apiVersions: ["*"]
        resources: [queues]
        operations: [CREATE, UPDATE, DELETE]
  variables:
    - name: amounts
      expression: >-
        object == null || (oldObject != null && object.?spec == oldObject.?spec) ? [] :
          [object.?spec.?guarantee.?resource, object.?spec.?deserved, object.?spec.?capability].map(a, a.orValue({}))
    - name: disordered
      expression: >-
        size(dyn(variables).amounts) == 0 ? [] :
          [[0, 1], [1, 2], [0, 2]].map(pair, pair.map(i, dyn(variables).amounts[i])).map(pair, pair[0].filter(name,
            name in pair[1] && quantity(string(pair[0][name])).isGreaterThan(quantity(string(pair[1][name])))))
            .filter(names, size(names) > 0)
  validations:
    - reason: Forbidden
      expression: object != null || !(oldObject.metadata.name in ['default', 'root'])
      message: "this queue cannot be deleted. To keep work out of it: drover queue set default --closed"
    - expression: size(dyn(variables).disordered) == 0
      message: guarantee must not be above deserved, nor either above capability
      messageExpression: >-
        'for ' + string(dyn(variables).disordered[0][0]) + ', guarantee must not be above deserved, nor either above capability'
{{- end }}
{{- end }}
