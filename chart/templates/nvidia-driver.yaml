{{- $values := .Values.nvidiaDriver | default dict }}
{{- if $values.enabled }}
{{- if not (and .Values.agent.enabled (has "/run/nvidia/driver" .Values.agent.nvidiaDriverRoots)) }}
{{- fail "nvidiaDriver needs the agent, with /run/nvidia/driver among agent.nvidiaDriverRoots" }}
{{- end }}
{{- /* The modules cannot be unloaded while the agent has them open. It lets go when it sees the root go. */}}
{{- $release := "if mountpoint -q /run/nvidia/driver; then umount -l /run/nvidia/driver; sleep 5; fi" }}
{{- range $system := $values.systems | default (list "ubuntu22.04" "ubuntu24.04") }}
{{- $component := dict "root" $ "name" (printf "nvidia-driver-%s" $system | replace "." "-" | lower) }}
{{- $image := printf "%s:%s-%s" ($values.repository | default "nvcr.io/nvidia/driver") ($values.version | default "580.178.04" | toString) $system }}
{{- $env := merge (dict) ($values.env | default dict) (dict "KERNEL_MODULE_TYPE" "auto") }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: drover-{{ $component.name }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "drover.labels" $component | nindent 4 }}
spec:
  updateStrategy: {type: OnDelete} # A new driver needs a drained node.
  selector:
    matchLabels: {{- include "drover.selector" $component | nindent 6 }}
  template:
    metadata:
      labels: {{- include "drover.labels" $component | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      priorityClassName: {{ dig "priorityClassName" "system-node-critical" $.Values.agent | quote }}
      hostPID: true
      imagePullSecrets: {{ toJson $.Values.image.pullSecrets }}
      nodeSelector: {{ merge (dict "drover.dev/needs-nvidia-driver" $system) ($values.nodeSelector | default dict) | toJson }}
      tolerations: {{ toJson $.Values.agent.tolerations }}
      containers:
        - name: driver
          image: {{ quote $image }}
          imagePullPolicy: IfNotPresent
          command: [sh, -c, "{{ $release }}; exec nvidia-driver init"]
          env:
            # With the same digest as before, a container that restarts leaves the loaded modules alone.
            - {name: DRIVER_CONFIG_DIGEST, value: {{ list $image $env | toJson | sha256sum | quote }}}
            {{- range $name, $value := $env }}
            - {name: {{ quote $name }}, value: {{ $value | toString | quote }}}
            {{- end }}
          startupProbe:
            exec:
              command:
                - sh
                - -ec
                # CUDA needs /dev/nvidia-uvm, and the container loads that module without making its node.
                - |
                  mountpoint -q /run/nvidia/driver
                  nvidia-smi -L
                  while read -r major name; do
                    [ "$name" != nvidia-uvm ] || [ -e /dev/nvidia-uvm ] || mknod -m 666 /dev/nvidia-uvm c "$major" 0
                  done < /proc/devices
            periodSeconds: 2
            timeoutSeconds: 60
            failureThreshold: 900 # It compiles the modules first.
          resources: {{ $values.resources | default dict | toJson }}
          lifecycle:
            preStop:
              exec:
                command: [sh, -c, "{{ $release }}"]
          securityContext:
            privileged: true
            runAsUser: 0
            seLinuxOptions: {level: s0}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: run-nvidia, mountPath: /run/nvidia, mountPropagation: Bidirectional}
            - {name: os-release, mountPath: /host-etc/os-release, readOnly: true}
            - {name: log, mountPath: /var/log}
            # The kernel looks for the cards' firmware on the node, before the container's root is mounted there.
            - {name: firmware, mountPath: /lib/firmware}
            - {name: firmware-path, mountPath: /sys/module/firmware_class/parameters/path}
      volumes:
        - {name: run-nvidia, hostPath: {path: /run/nvidia, type: DirectoryOrCreate}}
        - {name: os-release, hostPath: {path: /etc/os-release, type: File}}
        - {name: log, hostPath: {path: /var/log, type: Directory}}
        - {name: firmware, hostPath: {path: /run/nvidia/driver/lib/firmware, type: DirectoryOrCreate}}
        - {name: firmware-path, hostPath: {path: /sys/module/firmware_class/parameters/path}}
{{- end }}
{{- end }}
