{{/*
Each helper here gives YAML with no newline at either end, or nothing when there is
nothing to write. Wrap it in "with", and the text around it stays as it was:

  {{- with include "nodekit.talos.nodeLabels" $args }}{{ nindent 2 . }}{{ end }}
*/}}

{{/*
nodekit.talos.patch gives a strategic merge patch for a Talos machine config. It takes
one more argument:

  format  optional: talos-v1alpha1, the default, or talos-1.14 for a config that has
          the documents KubeNodeConfig and KubeletConfig
*/}}
{{- define "nodekit.talos.patch" -}}
{{- $layout := include "nodekit._resolve" (list . (list "format")) | fromJson }}
{{- $format := .format | default "talos-v1alpha1" | toString }}
{{- if eq $format "talos-1.14" }}
{{-   include "nodekit._talosDocuments" $layout | trim }}
{{- else if ne $format "talos-v1alpha1" }}
{{-   fail (printf "nodekit: unknown Talos format %q; fix: use talos-v1alpha1 or talos-1.14" $format) }}
{{- else if or $layout.labels $layout.taints -}}
machine:
  {{- with $layout.labels }}
  nodeLabels:
    {{- range $key, $value := . }}
    {{ quote $key }}: {{ quote $value }}
    {{- end }}
  {{- end }}
  {{- with $layout.taints }}
  kubelet:
    extraConfig:
      registerWithTaints:
        {{- include "nodekit._taintItems" . | trim | nindent 8 }}
  {{- end }}
{{- end }}
{{- end }}

{{/*
nodekit.talos.nodeLabels gives the field nodeLabels, which goes under machine.
*/}}
{{- define "nodekit.talos.nodeLabels" -}}
{{- $layout := include "nodekit._resolve" (list . list) | fromJson }}
{{- with $layout.labels -}}
nodeLabels:
  {{- range $key, $value := . }}
  {{- /* Without a fingerprint the only key is gpu. The template keeps its name and
         is immutable, so the line must stay as Cozystack writes it, unquoted. */}}
  {{ empty $layout.fingerprint | ternary $key (quote $key) }}: {{ quote $value }}
  {{- end }}
{{- end }}
{{- end }}

{{/*
nodekit.talos.registerWithTaints gives the field registerWithTaints, which goes
under machine.kubelet.extraConfig.
*/}}
{{- define "nodekit.talos.registerWithTaints" -}}
{{- with (include "nodekit._resolve" (list . list) | fromJson).taints -}}
registerWithTaints:
  {{- include "nodekit._taintItems" . | trim | nindent 2 }}
{{- end }}
{{- end }}

{{/*
nodekit.kubeadm.nodeRegistration gives the field nodeRegistration, which goes under
the joinConfiguration of a KubeadmConfigTemplate. It takes two more arguments:

  apiVersion        the template's: bootstrap.cluster.x-k8s.io/v1beta1 or v1beta2
  kubeletExtraArgs  optional: a dict of the chart's own kubelet arguments
*/}}
{{- define "nodekit.kubeadm.nodeRegistration" -}}
{{- $layout := include "nodekit._resolve" (list . (list "apiVersion" "kubeletExtraArgs")) | fromJson }}
{{- $version := toString .apiVersion | trimPrefix "bootstrap.cluster.x-k8s.io/" }}
{{- if not (has $version (list "v1beta1" "v1beta2")) }}
{{-   fail "nodekit: nodeRegistration has two shapes; fix: pass \"apiVersion\" as bootstrap.cluster.x-k8s.io/v1beta1 or bootstrap.cluster.x-k8s.io/v1beta2" }}
{{- end }}
{{- if and .kubeletExtraArgs (not (kindIs "map" .kubeletExtraArgs)) }}
{{-   fail "nodekit: kubeletExtraArgs is not a map; fix: pass a dict of names and values, for either apiVersion" }}
{{- end }}
{{- $arguments := dict }}
{{- range $name, $value := .kubeletExtraArgs }}
{{-   if has $name (list "node-labels" "register-with-taints") }}
{{-     fail (printf "nodekit: kubeletExtraArgs has %s, which would replace the pool's own; fix: move it to the pool's labels or taints" $name) }}
{{-   else if not (typeIs "string" $value) }}
{{-     fail (print "nodekit:" (include "nodekit._notString" (list (printf "kubeletExtraArgs[%s]" $name) $value))) }}
{{-   end }}
{{-   $_ := set $arguments $name $value }}
{{- end }}
{{- with include "nodekit._joinLabels" $layout.labels }}
{{-   if and (eq $version "v1beta2") (gt (len .) 1024) }}
{{-     fail (printf "nodekit: %s: node-labels takes %d bytes, and Cluster API's v1beta2 allows 1024; fix: remove some, or move them under node-restriction.kubernetes.io/" (compact (list $.path "labels") | join ".") (len .)) }}
{{-   end }}
{{-   $_ := set $arguments "node-labels" . }}
{{- end }}
{{- if or $arguments $layout.taints -}}
nodeRegistration:
  {{- with $arguments }}
  kubeletExtraArgs:
    {{- range $name, $value := . }}
    {{- if eq $version "v1beta1" }}
    {{ $name }}: {{ quote $value }}
    {{- else }}
    - name: {{ quote $name }}
      value: {{ quote $value }}
    {{- end }}
    {{- end }}
  {{- end }}
  {{- with $layout.taints }}
  taints:
    {{- include "nodekit._taintItems" . | trim | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "nodekit._talosDocuments" -}}
{{- with .labels }}
apiVersion: v1alpha1
kind: KubeNodeConfig
labels:
  {{- range $key, $value := . }}
  {{ quote $key }}: {{ quote $value }}
  {{- end }}
{{- end }}
{{- if and .labels .taints }}
---
{{- end }}
{{- with .taints }}
apiVersion: v1alpha1
kind: KubeletConfig
config:
  registerWithTaints:
    {{- include "nodekit._taintItems" . | trim | nindent 4 }}
{{- end }}
{{- end }}

{{- define "nodekit._taintItems" -}}
{{- range . }}
- key: {{ quote .key }}
  {{- with .value }}
  value: {{ quote . }}
  {{- end }}
  effect: {{ quote .effect }}
{{- end }}
{{- end }}
