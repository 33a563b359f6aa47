{{/* What all the hooks share. Takes (list $ NAME PATH). The operator adds the caBundle. */}}
{{- define "drover.hook" -}}
name: {{ index . 1 }}.drover.dev
admissionReviewVersions: [v1]
sideEffects: None
failurePolicy: Ignore
timeoutSeconds: 5
clientConfig:
  service: {name: drover-webhook, namespace: {{ (first .).Release.Namespace }}, path: /{{ last . }}}
{{- end }}

{{- if and .Values.operator.enabled .Values.webhook.enabled }}
{{- $component := dict "root" $ "name" "operator" }}
{{- $newPods := `[{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]` }}
{{- $cards := include "drover.asksForCards" "object.spec" }}
{{- $notOfJobs := `{matchExpressions: [{key: drover.dev/job-uid, operator: DoesNotExist}]}` }}
{{- $onlyMoved := include "drover.onlyMoved" (list $ "webhook") }}
{{- $andMoved := include "drover.andMoved" (list $ "webhook") }}
{{- $notOurs := printf "request.userInfo.username != 'system:serviceaccount:%s:drover-operator'" .Release.Namespace }}
apiVersion: v1
kind: Service
metadata:
  name: drover-webhook
  namespace: {{ .Release.Namespace }}
  labels: {{- include "drover.labels" $component | nindent 4 }}
spec:
  selector: {{- include "drover.selector" $component | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: {{ .Values.webhook.port }}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: drover-webhook
  labels: {{- include "drover.labels" $component | nindent 4 }}
webhooks:
  - {{- include "drover.hook" (list $ "stamp-jobs" "stamp") | nindent 4 }}
    {{- $onlyMoved | nindent 4 }}
    rules: {{- include "drover.gangRules" . | nindent 6 }}
    matchConditions:
      - name: not-by-the-operator
        expression: {{ $notOurs }}
      - name: new-or-losing-its-submitter
        expression: >-
          oldObject == null || (oldObject.metadata.?annotations[?'drover.dev/submitter'].hasValue() &&
            !object.metadata.?annotations[?'drover.dev/submitter'].hasValue())
  {{- if $onlyMoved }}
  # An install learns by this that the API server reaches the webhook.
  - {{- include "drover.hook" (list $ "stamp-probes" "stamp") | nindent 4 }}
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: {{ quote .Release.Namespace }}}}
    rules: [{apiGroups: [scheduling.volcano.sh], apiVersions: ["*"], resources: [podgroups], operations: [CREATE]}]
  {{- end }}
  - {{- include "drover.hook" (list $ "stamp-pods" "stamp") | nindent 4 }}
    {{- $onlyMoved | nindent 4 }}
    rules: {{ $newPods }}
    objectSelector: {{ $notOfJobs }}
    matchConditions:
      - name: not-by-a-controller
        expression: >-
          !(request.userInfo.username.startsWith('system:') &&
            object.metadata.?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false)))
      - name: in-a-queue
        expression: >-
          object.spec.schedulerName in {{ concat (include "drover.schedulerNames" . | fromJsonArray) (include "drover.rerouted" . | fromJsonArray) | toJson }} || {{ $cards | nindent 10 }}
  - {{- include "drover.hook" (list $ "evict" "evict") | nindent 4 }}
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [pods/eviction], operations: [CREATE]}]
    namespaceSelector:
      {{- $andMoved | nindent 6 }}
      matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, {{ .Release.Namespace | quote }}]}]
    matchConditions:
      - name: states-no-grace
        expression: "!object.?deleteOptions.?gracePeriodSeconds.hasValue()"
  {{- if .Values.queues.enforce }}
  - {{- include "drover.hook" (list $ "join" "join") | nindent 4 }}
    {{- $onlyMoved | nindent 4 }}
    rules: {{- include "drover.podRules" . | nindent 6 }}
    matchConditions:
      - name: names-a-group-anew-without-the-right-to-every-queue
        expression: >-
          !({{ include "drover.byController" . }}) &&
          [[object, oldObject].filter(o, o != null).map(o, request.kind.kind == 'Pod' ? o.metadata :
            o.?spec.?template.?metadata.orValue(o.?spec.?jobTemplate.?spec.?template.?metadata.orValue({})))
          ].exists(pods, (size(pods) == 1 || pods[0] != pods[1]) &&
            [pods[0].?annotations, pods[0].?labels].exists(marks, marks.orValue({}).exists(key,
              key.matches('^scheduling[.].*/(group-name|pod-group)$|^pod-group[.]scheduling[.]')))) &&
          !authorizer.group('scheduling.volcano.sh').resource('queues').check('use').allowed()
  {{- end }}
  {{- if .Values.agent.enabled }}
  - {{- include "drover.hook" (list $ "respell" "respell") | nindent 4 }}
    {{- $onlyMoved | nindent 4 }}
    rules: {{ $newPods }}
    objectSelector: {{ $notOfJobs }}
    matchConditions:
      - name: asks-for-a-share
        expression: >-
          {{- include "drover.asksFor" (list "object.spec" (include "drover.shareNames" .)) | nindent 10 }}
  - {{- include "drover.hook" (list $ "guard" "guard") | nindent 4 }}
    rules: {{- include "drover.containerRules" . | nindent 6 }}
    namespaceSelector: {{- include "drover.guarded" (list $ "basic") | nindent 6 }}
      {{- $andMoved | nindent 6 }}
    matchConditions:
      - name: names-cards-in-a-variable
        expression: >-
          {{- include "drover.newContainers" . | nindent 10 }}.exists(c, {{ include "drover.namesCards" . | nindent 10 }})
  - {{- include "drover.hook" (list $ "guard-strictly" "guard-strictly") | nindent 4 }}
    rules: {{- include "drover.containerRules" . | nindent 6 }}
    namespaceSelector: {{- include "drover.guarded" (list $ "strict") | nindent 6 }}
      {{- $andMoved | nindent 6 }}
    reinvocationPolicy: IfNeeded # For the sidecars that later webhooks add.
  {{- end }}
  {{- with include "drover.rerouted" . | fromJsonArray }}
  - {{- include "drover.hook" (list $ "reroute" "route") | nindent 4 }}
    {{- include "drover.onlyMoved" (list $ "webhook" "scheduler") | nindent 4 }}
    rules: {{ $newPods }}
    matchConditions:
      - name: names-another-scheduler
        expression: object.spec.schedulerName in {{ toJson . }}
  {{- end }}
  {{- if and .Values.webhook.routing .Values.scheduler.enabled }}
  - {{- include "drover.hook" (list $ "route" "route") | nindent 4 }}
    rules: {{ $newPods }}
    namespaceSelector: &routed
      {{- include "drover.andMoved" (list $ "webhook" "scheduler") | nindent 6 }}
      matchExpressions:
        - {key: drover.dev/routing, operator: NotIn, values: ["false"]}
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system]}
    matchConditions:
      - name: asks-the-default-scheduler-for-cards
        expression: >-
          object.spec.schedulerName == 'default-scheduler' && !has(object.spec.nodeName) && {{ $cards | nindent 10 }}
      - name: has-no-resource-claims # Drover's scheduler cannot allocate them.
        expression: "!has(object.spec.resourceClaims)"
  - {{- include "drover.hook" (list $ "unpin" "unpin") | nindent 4 }}
    rules: {{ $newPods }}
    namespaceSelector: *routed
    matchConditions:
      - name: takes-cards-on-a-node-without-the-right-to-bind
        expression: >-
          has(object.spec.nodeName) && !('system:nodes' in request.userInfo.groups) && {{ $cards | nindent 10 }} &&
          !authorizer.group('').resource('pods').subresource('binding').check('create').allowed()
  {{- end }}
{{- end }}
