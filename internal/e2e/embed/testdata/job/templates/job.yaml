{{- /* A Job that writes its template as Cozystack's does, with the lines of docs/cozystack.md. */}}
{{- $nodekit := dict "pool" $.Values "policy" $.Values._policy }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- $clusterName := "demo" }}{{ $groupName := "gpu" }}
  name: {{ $clusterName }}-{{ $groupName }}{{ include "nodekit.nameSuffix" $nodekit }}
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
              cat <<EOF
              kind: TalosConfigTemplate
              metadata:
                name: ${RELEASE}-${GROUP_NAME}{{ include "nodekit.nameSuffix" $nodekit }}
              spec:
                template:
                  spec:
                    data: |
                      machine:
                        type: worker
                        {{- with include "nodekit.talos.nodeLabels" $nodekit }}{{ nindent 24 . }}{{ end }}
                        kubelet:
                          extraConfig:
                            {{- with include "nodekit.talos.registerWithTaints" $nodekit }}{{ nindent 28 . }}{{ end }}
                            maxPods: 110
              EOF
