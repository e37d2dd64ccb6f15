{{/* Cluster-wide objects carry the namespace, so that equal release names do not clash. */}}
{{- define "csinode-syncer.clusterName" -}}
{{ printf "csinode-syncer:%s:%s" .Release.Namespace .Release.Name | quote }}
{{- end }}

{{- define "csinode-syncer.selector" -}}
app.kubernetes.io/name: csinode-syncer
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "csinode-syncer.labels" -}}
{{ include "csinode-syncer.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service | quote }}
{{- end }}

{{- define "csinode-syncer.subjects" -}}
- kind: ServiceAccount
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{/* Not empty when replicas compete for a Lease. */}}
{{- define "csinode-syncer.elects" -}}
{{ if and (eq .Values.cluster "virtual") (or .Values.leaderElection (gt (int .Values.replicas) 1)) }}true{{ end }}
{{- end }}
