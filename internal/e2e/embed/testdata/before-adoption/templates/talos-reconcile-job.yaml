{{- /* A stand-in for the Job that writes the template. This one prints it. */}}
{{- define "job-spec" -}}
spec:
  template:
    spec:
      containers:
        - name: script
          command:
            - sh
            - -ec
            - |
              RELEASE=demo GROUP_NAME=gpu
              cat <<END
              kind: TalosConfigTemplate
              metadata:
                name: ${RELEASE}-${GROUP_NAME}
              spec:
                template:
                  spec:
                    data: |
                      machine:
                        type: worker
                        {{- if .group.gpus }}
                        # Cozystack has comments here. They are inside the string,
                        # so a template without them is another template.
                        nodeLabels:
                          gpu: "on"
                        {{- end }}
                        kubelet:
                          image: kubelet:{{ include "kubernetes.versionMap" $ }}
                          extraConfig:
                            systemReserved: {cpu: {{ .systemReservedCpu }}}
                        install: {image: "installer:{{ .Values.talos.version }}"}
              END
{{- end }}
{{- $clusterName := "demo" }}{{ $groupName := "gpu" }}{{ $group := pick .Values "roles" "gpus" }}
{{- $systemReservedCpu := .Values.cpu }}{{ $systemReservedMemory := "256Mi" }}{{ $kubeReservedCpu := "50m" }}
{{- $kubeReservedMemory := "256Mi" }}{{ $evictionHardMemory := "7%" }}{{ $evictionSoftMemory := "10%" }}
{{- $jobContext := deepCopy $ }}
{{- $_ := set $jobContext "group" $group }}
{{- $_ := set $jobContext "systemReservedCpu" $systemReservedCpu }}
apiVersion: batch/v1
kind: Job
metadata:
  name: talos-reconcile
{{ include "job-spec" $jobContext }}
