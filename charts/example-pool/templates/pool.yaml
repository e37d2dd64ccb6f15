{{- $policy := ($.Values._cluster).nodekit | default $.Values._policy }}
{{- $nodekit := dict "pool" $.Values "policy" $policy }}
{{- $layout := include "nodekit.layout" $nodekit | fromYaml }}
{{- $name := include "example-pool.name" . }}
{{- $bootstrapName := print $name (include "nodekit.nameSuffix" $nodekit) }}
{{- $vm := include "example-pool.vm" . }}
{{- $vmName := printf "%s-%s" $name (sha256sum $vm | trunc 6) -}}
apiVersion: cluster.x-k8s.io/v1beta1
kind: MachineDeployment
metadata:
  name: {{ quote $name }}
  namespace: {{ quote .Release.Namespace }}
  annotations:
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: {{ quote .Values.minReplicas }}
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: {{ quote .Values.maxReplicas }}
    {{- if and .Values.resources .Values.resources.cpu .Values.resources.memory }}
    capacity.cluster-autoscaler.kubernetes.io/cpu: {{ quote .Values.resources.cpu }}
    capacity.cluster-autoscaler.kubernetes.io/memory: {{ quote .Values.resources.memory }}
    {{- end }}
    {{- range $key, $value := $layout.annotations }}
    {{ $key }}: {{ quote $value }}
    {{- end }}
spec:
  clusterName: {{ quote .Values.cluster }}
  selector:
    matchLabels:
      cluster.x-k8s.io/cluster-name: {{ quote .Values.cluster }}
      cluster.x-k8s.io/deployment-name: {{ quote $name }}
  template:
    metadata:
      labels:
        cluster.x-k8s.io/cluster-name: {{ quote .Values.cluster }}
        cluster.x-k8s.io/deployment-name: {{ quote $name }}
        {{- range $key, $value := $layout.machineLabels }}
        {{ quote $key }}: {{ quote $value }}
        {{- end }}
    spec:
      clusterName: {{ quote .Values.cluster }}
      version: {{ quote .Values.version }}
      bootstrap:
        configRef:
          {{- include "example-pool.bootstrapType" . | nindent 10 }}
          name: {{ quote $bootstrapName }}
      infrastructureRef:
        apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
        kind: KubevirtMachineTemplate
        name: {{ quote $vmName }}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: KubevirtMachineTemplate
metadata:
  name: {{ quote $vmName }}
  namespace: {{ quote .Release.Namespace }}
spec:
  template:
    spec:
      {{- nindent 6 $vm }}
---
{{ include "example-pool.bootstrapType" . }}
metadata:
  name: {{ quote $bootstrapName }}
  namespace: {{ quote .Release.Namespace }}
spec:
  template:
    spec:
      {{- if eq .Values.os "talos" }}
      generateType: worker
      strategicPatches:
        - |
          machine:
            install:
              disk: /dev/vda
            {{- with include "nodekit.talos.nodeLabels" $nodekit }}{{ nindent 12 . }}{{ end }}
            kubelet:
              extraConfig:
                {{- with include "nodekit.talos.registerWithTaints" $nodekit }}{{ nindent 16 . }}{{ end }}
                evictionHard:
                  memory.available: "7%"
      {{- else }}
      joinConfiguration:
        {{- include "nodekit.kubeadm.nodeRegistration" (dict
              "pool" .Values "policy" $policy
              "apiVersion" "bootstrap.cluster.x-k8s.io/v1beta1"
              "kubeletExtraArgs" (dict "cloud-provider" "external")) | nindent 8 }}
      {{- end }}
