{{- if not (lookup "v1" "Namespace" "" "mindx-dl") }}
# Tools written for Huawei's MindCluster look here for the ConfigMaps of node and cluster faults.
apiVersion: v1
kind: Namespace
metadata:
  name: mindx-dl
  annotations:
    helm.sh/resource-policy: keep # Others may have put things in it.
{{- end }}
