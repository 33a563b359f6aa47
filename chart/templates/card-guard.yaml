{{/* A pod gets cards by asking for them, and in no other way. The webhook corrects pods before these judge them. */}}
{{- if .Values.agent.enabled }}
{{- $containers := include "drover.newContainers" . }}
{{ include "drover.policy" (list $ "card-variables") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector: {{- include "drover.guarded" (list $ "basic") | nindent 6 }}
    resourceRules: {{- include "drover.containerRules" . | nindent 6 }}
  validations:
    - reason: Forbidden
      expression: >-
        !{{ $containers | nindent 8 }}.exists(c, {{ include "drover.namesCards" . | nindent 8 }})
      message: >-
        NVIDIA_VISIBLE_DEVICES and ASCEND_VISIBLE_DEVICES may not name cards. Leave them out, and ask for cards in the
        container's resources
{{- if and .Values.operator.enabled .Values.webhook.enabled }}
---
{{ include "drover.policy" (list $ "card-images") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector: {{- include "drover.guarded" (list $ "strict") | nindent 6 }}
    resourceRules: {{- include "drover.containerRules" . | nindent 6 }}
  variables:
    - name: containers
      expression: >-
        {{- $containers | nindent 8 }}
  validations:
    # A variable in the pod wins over one from the image or from envFrom. The agent's wins only over the image's.
    {{- range $variable, $blank := dict "NVIDIA_VISIBLE_DEVICES" "void" "ASCEND_VISIBLE_DEVICES" "an empty value" }}
    - reason: Forbidden
      expression: >-
        dyn(variables).containers.all(c, c.?env.orValue([]).exists(e, e.name == '{{ $variable }}') ||
          (size(c.?envFrom.orValue([])) == 0 && c.?resources.?limits.orValue({}).exists(n,
            n.matches('{{ include "drover.cardNames" $ }}|{{ include "drover.shareNames" $ }}') &&
            n.startsWith('huawei.com/') == {{ hasPrefix "ASCEND" $variable }} && string(c.resources.limits[n]) != '0')))
      message: >-
        Drover's webhook did not answer, and in this namespace it must keep images from naming cards. Try again, or
        set {{ $variable }} to {{ $blank }} in each container
    {{- end }}
{{- end }}
---
{{ include "drover.policy" (list $ "card-annotations") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector: {{- include "drover.guarded" (list $ "basic") | nindent 6 }}
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods, pods/status, pods/binding, bindings] # A Binding's annotations are copied to its pod.
        operations: [CREATE, UPDATE]
  matchConditions:
    - name: annotations-change
      expression: oldObject == null || object.metadata.?annotations != oldObject.metadata.?annotations
  variables:
    - name: after
      expression: object.metadata.?annotations.orValue({})
    - name: before
      expression: "oldObject == null ? {} : oldObject.metadata.?annotations.orValue({})"
    - name: written # Where CDI, HAMi, Volcano's plugins and Huawei's look for a pod's cards.
      expression: >-
        (dyn(variables).after.map(key, key) + dyn(variables).before.map(key, key)).filter(key,
          key.matches('^([a-z]+[.])?cdi[.]k8s[.]io/|^hami[.]io/.*-(to-allocate|allocated)$|^huawei[.]com/(Ascend|kltDev$|npu-core$)|^ascend[.]kubectl[.]kubernetes[.]io/ascend-910-configuration$|^volcano[.]sh/(vgpu-ids-new|devices-to-allocate|gpu-index)$')
          && dyn(variables).after[?key] != dyn(variables).before[?key])
    # An expression has the budget for only two questions to the authorizer.
    - name: places
      expression: >-
        authorizer.group('drover.dev').resource('cards').check('assign').allowed() ||
        authorizer.group('').resource('pods').subresource('binding').check('create').allowed()
    - name: serves
      expression: >-
        authorizer.group('').resource('nodes').check('patch').allowed() ||
        authorizer.group('').resource('nodes').subresource('status').check('patch').allowed()
  validations:
    - reason: Forbidden
      # A controller may hold those rights for other ends, and copies the annotation from a user's template.
      expression: >-
        size(dyn(variables).written) == 0 ||
        (!({{ include "drover.byController" . }}) && (dyn(variables).places || dyn(variables).serves))
      message: only a scheduler or a device plugin may say which cards a pod has
      messageExpression: >-
        'only a scheduler or a device plugin writes the annotation ' + dyn(variables).written[0] +
        '. Leave it out, or as it was'
{{- end }}
