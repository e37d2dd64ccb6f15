{{- /* One failed helper would end the batch, so this asks for the faults first. */}}
{{- $results := list }}
{{- range .Values.pools }}
{{-   $args := dict "pool" . "policy" $.Values.policy }}
{{-   $result := dict "faults" (include "nodekit._faults" $args) }}
{{-   if not $result.faults }}
{{-     $_ := set $result "layout" (include "nodekit.layout" $args) }}
{{-     $_ := set $result "suffix" (include "nodekit.nameSuffix" $args) }}
{{-     $_ := set $result "talos" (include "nodekit.talos.patch" $args) }}
{{-     $_ := set $result "talos114" (include "nodekit.talos.patch" (dict "pool" . "policy" $.Values.policy "format" "talos-1.14")) }}
{{-     $_ := set $result "v1beta1" (include "nodekit.kubeadm.nodeRegistration" (set $args "apiVersion" "bootstrap.cluster.x-k8s.io/v1beta1")) }}
{{-     if .fitsV1beta2 }}
{{-       $_ := set $result "v1beta2" (include "nodekit.kubeadm.nodeRegistration" (set $args "apiVersion" "bootstrap.cluster.x-k8s.io/v1beta2")) }}
{{-     end }}
{{-   end }}
{{-   $results = append $results $result }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: results
binaryData:
  output: {{ toJson $results | b64enc | quote }}
