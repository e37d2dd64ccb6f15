{{/*
Questions about one key. A template can only return text: empty means no.
*/}}

{{/* (list rules text): is it a valid role, or a valid value that is not empty? */}}
{{- define "nodekit._validName" -}}
{{- $rules := index . 0 }}{{ $text := index . 1 }}
{{- if and (le (len $text) (int $rules.maxName)) (regexMatch $rules.namePattern $text) }}yes{{ end }}
{{- end }}

{{/* (list rules text): is it a valid key? */}}
{{- define "nodekit._validKey" -}}
{{- $rules := index . 0 }}{{ $key := index . 1 }}
{{- $parts := splitList "/" $key }}
{{- if and (le (len (first $parts)) (int $rules.maxDomain)) (le (len (last $parts)) (int $rules.maxName)) (regexMatch $rules.keyPattern $key) }}yes{{ end }}
{{- end }}

{{/* (list domains key): is the text before the first slash one of them, or a subdomain? */}}
{{- define "nodekit._under" -}}
{{- $dotted := print "." (index . 1 | splitList "/" | first) }}
{{- range index . 0 }}{{ if hasSuffix (print "." .) $dotted }}yes{{ end }}{{ end }}
{{- end }}

{{/* (list rules policy key): does Cluster API sync it? It takes a key without a slash for a domain. */}}
{{- define "nodekit._synced" -}}
{{- $rules := index . 0 }}{{ $policy := index . 1 }}{{ $key := index . 2 }}
{{- if hasPrefix $rules.rolePrefix (print $key "/") }}yes{{ end }}
{{- include "nodekit._under" (list $rules.syncedDomains $key) }}
{{- range $policy.syncLabels }}{{ if regexMatch . $key }}yes{{ end }}{{ end }}
{{- end }}

{{/* (list rules key): may a kubelet set it on its own Node? */}}
{{- define "nodekit._kubeletAccepts" -}}
{{- $rules := index . 0 }}{{ $key := index . 1 }}
{{- if or
      (not (contains "/" $key))
      (not (include "nodekit._under" (list $rules.kubernetesDomains $key)))
      (has $key $rules.kubeletKeys)
      (include "nodekit._under" (list $rules.kubeletDomains $key)) }}yes{{ end }}
{{- end }}

{{/* (list policy key): "allowed", "reserved" or nothing. An entry for a key beats one for its domain. */}}
{{- define "nodekit._override" -}}
{{- $policy := index . 0 }}{{ $key := index . 1 }}
{{- $allow := $policy.allowKeys | default list }}
{{- $reserve := $policy.reserveKeys | default list }}
{{- $entry := $key }}
{{- if and (contains "/" $key) (not (has $key $allow)) (not (has $key $reserve)) }}
{{-   $entry = print (splitList "/" $key | first) "/*" }}
{{- end }}
{{- if has $entry $allow }}allowed{{ else if has $entry $reserve }}reserved{{ end }}
{{- end }}

{{/* (list owners key): the name of its first owner. */}}
{{- define "nodekit._owner" -}}
{{- $key := index . 1 }}
{{- $found := "" }}
{{- range $owner := index . 0 }}
{{-   $owns := and $owner.keys (has $key $owner.keys) }}
{{-   range $owner.prefixes }}{{ $owns = or $owns (hasPrefix . $key) }}{{ end }}
{{-   if and $owner.domains (contains "/" $key) }}
{{-     $owns = or $owns (include "nodekit._under" (list $owner.domains $key)) }}
{{-   end }}
{{-   if and $owns (not $found) }}{{ $found = $owner.name }}{{ end }}
{{- end }}
{{- $found }}
{{- end }}
