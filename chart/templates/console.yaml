{{- if (.Values.console).enabled }}
{{- $component := dict "root" $ "name" "console" }}
{{- $values := .Values.console }}
{{- $args := list (printf "--session=%v" $values.session) (printf "--upload-limit=%d" (int $values.uploadLimit)) }}
{{- range $flag, $value := dict "url" $values.url "tensorboard-url" $values.tensorboardUrl "oidc-issuer" $values.oidc.issuer "oidc-client-id" $values.oidc.clientId "oidc-scopes" $values.oidc.scopes }}
{{- if $value }}
{{- $args = append $args (printf "--%s=%v" $flag $value) }}
{{- end }}
{{- end }}
{{- range $values.images }}
{{- $args = append $args (printf "--image=%s" .) }}
{{- end }}
{{- if ne (empty $values.oidc.issuer) (empty $values.oidc.clientId) }}
{{- fail "console.oidc.issuer and console.oidc.clientId go together" }}
{{- end }}
# It may only check scrapers' tokens: the console acts with its users' own credentials.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: drover-console
  namespace: {{ .Release.Namespace }}
  labels: {{- include "drover.labels" $component | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  name: drover-console
  namespace: {{ .Release.Namespace }}
  labels: {{- include "drover.labels" $component | nindent 4 }}
spec:
  type: {{ $values.serviceType }}
  selector: {{- include "drover.selector" $component | nindent 4 }}
  ports:
    - {name: http, port: 8080}
    - {name: tensorboard, port: 8081}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: drover-console
  namespace: {{ .Release.Namespace }}
  labels: {{- include "drover.labels" $component | nindent 4 }}
spec:
  replicas: 1 # Sessions are in its memory.
  selector:
    matchLabels: {{- include "drover.selector" $component | nindent 6 }}
  template:
    metadata:
      labels: {{- include "drover.labels" $component | nindent 8 }}
      annotations: {{ include "drover.scrapeAnnotations" (list $ 8082) }}
    spec:
      serviceAccountName: drover-console
      priorityClassName: {{ dig "priorityClassName" "system-cluster-critical" $values | quote }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: 5
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson $values.nodeSelector }}
      tolerations: {{ toJson $values.tolerations }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: console
          image: {{ include "drover.image" $ }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [drover, console, --shared, --address=0.0.0.0, --port=8080, --tensorboard-port=8081,
            --metrics-port=8082, {{ include "drover.observingFlags" $component }}]
          args: {{ toJson $args }}
          env:
            - {name: HOME, value: /tmp}
          {{- if $values.oidc.authority }}
            - {name: SSL_CERT_FILE, value: /authority/ca.crt}
          {{- end }}
          {{- with $values.oidc.secret }}
            - name: DROVER_OIDC_CLIENT_SECRET
              valueFrom: {secretKeyRef: {name: {{ quote . }}, key: clientSecret}}
          {{- end }}
          ports:
            - {name: http, containerPort: 8080}
            - {name: tensorboard, containerPort: 8081}
            - {name: metrics, containerPort: 8082}
          {{- include "drover.probes" (dict "port" "http" "period" 2) | nindent 10 }}
          resources: {{ toJson $values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: uploads, mountPath: /tmp}
          {{- if $values.oidc.authority }}
            - {name: authority, mountPath: /authority}
          {{- end }}
      volumes:
      {{- with $values.oidc.authority }}
        - {name: authority, configMap: {name: {{ quote . }} }}
      {{- end }}
        - {name: uploads, emptyDir: {}}
{{- end }}
