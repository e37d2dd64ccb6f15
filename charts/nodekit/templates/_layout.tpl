{{/*
Every helper takes a dict, and fails the render with all the faults of a bad pool.

  pool    a pool's values: roles, labels, taints, gpus, instanceType, resources
  policy  optional: a dict of the lists syncLabels, allowKeys and reserveKeys
  path    optional: where the pool is, such as "nodeGroups[md0]", for messages

No pool puts a backslash, dollar sign or backtick in the output, so it is safe in an
unquoted shell here-document. Templates named "nodekit._*" are internal.
*/}}

{{/*
nodekit.layout gives YAML with machineLabels, annotations and fingerprint.
*/}}
{{- define "nodekit.layout" -}}
{{- $layout := include "nodekit._resolve" (list . list) | fromJson -}}
{{- range $field := list "machineLabels" "annotations" }}
{{- $field }}:{{ if not (index $layout $field) }} {}{{ end }}
{{- range $key, $value := index $layout $field }}
  {{ quote $key }}: {{ quote $value }}
{{- end }}
{{ end -}}
fingerprint: {{ quote $layout.fingerprint }}
{{- end }}

{{/*
nodekit.nameSuffix gives "-" and the fingerprint, to end the name of a bootstrap
template with. It is empty when the pool has no bootstrap label and no taint.
*/}}
{{- define "nodekit.nameSuffix" -}}
{{- with (include "nodekit._resolve" (list . list) | fromJson).fingerprint }}-{{ . }}{{ end }}
{{- end }}

{{/*
nodekit.contentSuffix is nodekit.nameSuffix for a template that other values go into.
It is never empty, and takes one more argument:

  content  a list or dict of those values, such as the kubelet's version
*/}}
{{- define "nodekit.contentSuffix" -}}
{{- $layout := include "nodekit._resolve" (list . (list "content")) | fromJson }}
{{- if not (and .content (has (kindOf .content) (list "slice" "map"))) }}
{{-   fail "nodekit: contentSuffix has nothing to hash; fix: pass \"content\" as a list or dict of the other values in the template" }}
{{- end }}
{{- /* A change to this text or its hash replaces every user's nodes. The fingerprint
       leaves out a lone gpu=on, so the labels are listed too. */}}
{{- $labels := include "nodekit._joinLabels" $layout.labels }}
{{- $text := printf "fingerprint:%s\nlabels:%s\ncontent:%s\n" $layout.fingerprint $labels (mustToJson .content) }}
{{- print "-" (sha256sum $text | trunc 10) }}
{{- end }}

{{/*
nodekit._resolve is Policy.Resolve of package bootstrap. It takes a helper's dict
and the further arguments which that helper knows, and gives JSON.
*/}}
{{- define "nodekit._resolve" -}}
{{- $args := first . }}
{{- if not (and (kindIs "map" $args) (hasKey $args "pool")) }}
{{-   fail "nodekit: the helper was given no pool; fix: call it with (dict \"pool\" .Values)" }}
{{- end }}
{{- /* Values hold no pointers, so only a chart's root has this one. */}}
{{- if and (kindIs "map" $args.pool) (kindIs "ptr" $args.pool.Capabilities) }}
{{-   fail "nodekit: the pool is the chart's root, not its values; fix: call it with (dict \"pool\" .Values)" }}
{{- end }}
{{- $known := concat (list "pool" "policy" "path") (last .) }}
{{- range $name, $_ := $args }}
{{-   if not (has $name $known) }}
{{-     fail (printf "nodekit: the helper has no argument %q; fix: use %s" $name (join ", " $known)) }}
{{-   end }}
{{- end }}
{{- with include "nodekit._faults" $args }}
{{-   fail (print "nodekit refuses this pool:" .) }}
{{- end }}

{{- $rules := include "nodekit._rules" . | fromJson }}
{{- $pool := $args.pool | default dict }}
{{- $machine := dict }}
{{- $registered := dict }}
{{- range $pool.roles }}
{{-   $_ := set $machine (print $rules.rolePrefix .) "" }}
{{- end }}
{{- range $key, $value := $pool.labels }}
{{-   if include "nodekit._synced" (list $rules ($args.policy | default dict) $key) }}
{{-     $_ := set $machine $key $value }}
{{-   else }}
{{-     $_ := set $registered $key $value }}
{{-   end }}
{{- end }}
{{- $userSetAny := or $registered $pool.taints | empty | not }}
{{- if $pool.gpus }}
{{-   $_ := set $registered "gpu" "on" }}
{{- end }}

{{- /* A range over a dict is sorted, and a space sorts before any character of a key. */}}
{{- $byKeyAndEffect := dict }}
{{- range $pool.taints }}
{{-   $_ := set $byKeyAndEffect (print .key " " .effect) . }}
{{- end }}
{{- $taints := list }}
{{- $items := list }}
{{- range $byKeyAndEffect }}
{{-   $taints = append $taints . }}
{{-   $items = append $items (print .key (empty .value | ternary "" (print "=" .value)) ":" .effect) }}
{{- end }}
{{- $taintText := join "," $items }}

{{- $fingerprint := "" }}
{{- if $userSetAny }}
{{- /* A change to this text or its hash replaces every user's nodes. */}}
{{-   $fingerprint = printf "labels:%s\ntaints:%s\n" (include "nodekit._joinLabels" $registered) $taintText | sha256sum | trunc 10 }}
{{- end }}

{{- $annotations := dict }}
{{- with include "nodekit._joinLabels" (merge (dict) $machine $registered) }}
{{-   $_ := set $annotations $rules.annotations.labels . }}
{{- end }}
{{- with $taintText }}
{{-   $_ := set $annotations $rules.annotations.taints . }}
{{- end }}
{{- $gpus := len ($pool.gpus | default list) }}
{{- $sizedByResources := and (kindIs "map" $pool.resources) $pool.resources.cpu $pool.resources.memory }}
{{- if and (hasPrefix "gn1." (toString $pool.instanceType)) (not $sizedByResources) }}
{{- /* These instance types bring a GPU of their own. */}}
{{-   $gpus = add1 $gpus }}
{{- end }}
{{- if $gpus }}
{{-   $_ := set $annotations $rules.annotations.gpuType $rules.gpuType }}
{{-   $_ := set $annotations $rules.annotations.gpuCount (toString $gpus) }}
{{- end }}
{{- dict "machineLabels" $machine "annotations" $annotations "fingerprint" $fingerprint "labels" $registered "taints" $taints | toJson }}
{{- end }}

{{/*
nodekit._joinLabels gives "a=1,b=". The autoscaler drops an item without "=".
*/}}
{{- define "nodekit._joinLabels" -}}
{{- $separator := "" }}
{{- range $key, $value := . }}
{{-   print $separator $key "=" $value }}
{{-   $separator = "," }}
{{- end }}
{{- end }}
