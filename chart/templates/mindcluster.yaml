{{- $found := lookup "v1" "Namespace" "" "mindx-dl" }}
{{- $marks := merge (dict) (dig "metadata" "annotations" dict $found) (dig "metadata" "labels" dict $found) }}
{{- $owner := list (get $marks "meta.helm.sh/release-name") (get $marks "meta.helm.sh/release-namespace") (get $marks "app.kubernetes.io/managed-by") }}
{{- /* Once made, it stays in the release: Helm 3 cannot roll back to an object that a later revision has let go. */}}
{{- if or (not $found) (deepEqual $owner (list .Release.Name .Release.Namespace .Release.Service)) }}
# Tools written for Huawei's MindCluster look here for the ConfigMaps of node and cluster faults.
apiVersion: v1
kind: Namespace
metadata:
  name: mindx-dl
  annotations:
    helm.sh/resource-policy: keep # Others may have put things in it.
{{- end }}
