{{- define "kubernetes.versionMap" }}{{ .Values.version }}.6{{ end }}
