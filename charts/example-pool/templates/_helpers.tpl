{{- define "example-pool.name" -}}
{{ .Values.cluster }}-{{ .Release.Name }}
{{- end }}

{{- define "example-pool.bootstrapType" -}}
{{- if eq .Values.os "talos" -}}
apiVersion: bootstrap.cluster.x-k8s.io/v1alpha3
kind: TalosConfigTemplate
{{- else if eq .Values.os "kairos" -}}
apiVersion: bootstrap.cluster.x-k8s.io/v1beta1
kind: KubeadmConfigTemplate
{{- else }}
{{-   fail (printf "os: %q is not known; fix: use talos or kairos" (toString .Values.os)) }}
{{- end }}
{{- end }}

{{/*
The VM. As in Cozystack, its template is named after a hash of this text, which has
the roles in it and none of the pool's labels or taints.
*/}}
{{- define "example-pool.vm" -}}
{{- $sized := and .Values.resources .Values.resources.cpu .Values.resources.memory }}
{{- if and .Values.resources (or .Values.resources.cpu .Values.resources.memory) (not $sized) }}
{{-   fail "resources: only one of cpu and memory is given; fix: give both, or neither and use instanceType" }}
{{- end -}}
virtualMachineTemplate:
  {{- with .Values.roles }}
  metadata:
    labels:
      {{- range . }}
      node-role.kubernetes.io/{{ . }}: ""
      {{- end }}
  {{- end }}
  spec:
    runStrategy: Always
    {{- if not $sized }}
    instancetype:
      kind: VirtualMachineClusterInstancetype
      name: {{ quote .Values.instanceType }}
    {{- end }}
    template:
      spec:
        domain:
          {{- if $sized }}
          cpu:
            cores: {{ .Values.resources.cpu }}
          memory:
            guest: {{ quote .Values.resources.memory }}
          {{- end }}
          devices:
            gpus:{{ if not .Values.gpus }} []{{ end }}
              {{- range $i, $gpu := .Values.gpus }}
              - name: gpu{{ add1 $i }}
                deviceName: {{ quote $gpu.name }}
              {{- end }}
{{- end }}
