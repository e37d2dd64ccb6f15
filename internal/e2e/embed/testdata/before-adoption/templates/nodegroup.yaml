{{- /* A stand-in with the lines that the diffs of docs/guides/cozystack.md look for. */}}
{{- $clusterName := "demo" }}{{ $groupName := "gpu" }}{{ $group := pick .Values "roles" "gpus" }}
{{- $systemReservedCpu := .Values.cpu }}{{ $systemReservedMemory := "256Mi" }}{{ $kubeReservedCpu := "50m" }}
{{- $kubeReservedMemory := "256Mi" }}{{ $evictionHardMemory := "7%" }}{{ $evictionSoftMemory := "10%" }}
{{- $context := deepCopy $ }}
apiVersion: cluster.x-k8s.io/v1beta1
kind: MachineDeployment
metadata:
  name: {{ $clusterName }}-{{ $groupName }}
  annotations:
    example.com/kept: "yes"
spec:
  template:
    metadata:
      labels:
        example.com/kept: "yes"
        {{- range $group.roles }}
        node-role.kubernetes.io/{{ . }}: ""
        {{- end }}
    spec:
      bootstrap:
        configRef:
          kind: TalosConfigTemplate
          name: {{ $clusterName }}-{{ $groupName }}
