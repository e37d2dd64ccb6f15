{{/*
Pieces of CEL. Those that ask about a key expect the CEL variables "key", and "at"
for the name of its field. CEL has no local variables here, so [x].map(name, ...)[0]
binds one.

A JSON string or list of strings is also a CEL literal, so toJson writes them.
*/}}

{{/* (list rule field cause fix): one fault as text. The field and the cause are CEL. */}}
{{- define "nodekit-policy.fault" -}}
{{ index . 1 }} + ': ' + {{ index . 2 }} + {{ printf "; fix: %s [%s]. " (index . 3) (index . 0) | toJson }}
{{- end }}

{{/* (list field wanted fix) */}}
{{- define "nodekit-policy.wrongType" -}}
{{ include "nodekit-policy.fault" (list "wrong-type" (index . 0) (print "it is not " (index . 1) | toJson) (index . 2)) }}
{{- end }}

{{- define "nodekit-policy.notString" -}}
{{ include "nodekit-policy.fault" (list "not-a-string" . "'it is not a string'" "quote it, as in \"on\", \"1.10\" or \"\"") }}
{{- end }}

{{/* (list what text): a cause that quotes the text, cut where no valid key could reach. */}}
{{- define "nodekit-policy.rejects" -}}
{{- $text := index . 1 -}}
'Kubernetes rejects the {{ index . 0 }} ' + strings.quote(size({{ $text }}) > 320 ? string({{ $text }}).substring(0, 320) : string({{ $text }}))
{{- end }}

{{/* (list rules text). The size comes first, so that a huge text does not cost a match. */}}
{{- define "nodekit-policy.validName" -}}
{{- $rules := index . 0 }}{{ $text := index . 1 -}}
(size({{ $text }}) <= {{ $rules.maxName }} && {{ $text }}.matches({{ toJson $rules.namePattern }}))
{{- end }}

{{- define "nodekit-policy.validKey" -}}
([string(key).indexOf('/')].all(slash, slash <= {{ .maxDomain }} && size(key) - slash - 1 <= {{ .maxName }})
  && key.matches({{ toJson .keyPattern }}))
{{- end }}

{{/* (list rules rule field value) */}}
{{- define "nodekit-policy.valueFault" -}}
{{- $rules := index . 0 }}{{ $field := index . 2 }}{{ $value := index . 3 -}}
(type({{ $value }}) != string ? {{ include "nodekit-policy.notString" $field }} :
  {{ $value }} == '' || {{ include "nodekit-policy.validName" (list $rules $value) }} ? '' :
  {{ include "nodekit-policy.fault" (list (index . 1) $field (include "nodekit-policy.rejects" (list "value" $value)) $rules.nameFix) }})
{{- end }}

{{/* The value for the variable "domain": a dot and what is before the key's slash, or nothing. */}}
{{- define "nodekit-policy.domain" -}}
key.contains('/') ? '.' + string(key).split('/')[0] : ''
{{- end }}

{{/* Is "domain" one of these, or a subdomain? */}}
{{- define "nodekit-policy.under" -}}
({{ range $i, $domain := . }}{{ if $i }} || {{ end }}domain.endsWith({{ print "." $domain | toJson }}){{ end }})
{{- end }}

{{/*
(dict values owners reserved owned): the branches of a conditional, for the caller to
end. They give the fault "reserved" for a key that the options reserve, and "owned",
with the owner's name for OWNER, for one that has an owner and is not allowed.
*/}}
{{- define "nodekit-policy.ifTaken" -}}
{{- $wildcard := "(domain == '' ? '' : domain.substring(1) + '/*')" }}
{{- $allow := .values.allowKeys }}
{{- with .values.reserveKeys -}}
key in {{ toJson . }} || {{ with $allow }}!(key in {{ toJson . }}) && {{ end }}{{ $wildcard }} in {{ toJson . }}
  ? {{ $.reserved }} :
{{ end }}
{{- range .owners }}
{{-   $tests := list }}
{{-   with .keys }}{{ $tests = append $tests (print "key in " (toJson .)) }}{{ end }}
{{-   range .prefixes }}{{ $tests = append $tests (printf "key.startsWith(%s)" (toJson .)) }}{{ end }}
{{-   with .domains }}{{ $tests = append $tests (include "nodekit-policy.under" .) }}{{ end -}}
({{ join " || " $tests }}){{ with $allow }} && !(key in {{ toJson . }} || {{ $wildcard }} in {{ toJson . }}){{ end }}
  ? {{ replace "OWNER" (toJson .name) $.owned }} :
{{ end }}
{{- end }}

{{/*
(list field type): for each pool in which the field is set and has changed, its
path, its new value, and its old value or an empty one.
*/}}
{{- define "nodekit-policy.changed" -}}
{{- $field := index . 0 }}{{ $type := index . 1 -}}
variables.pools.map(pool,
  has(pool.new.{{ $field }}) && pool.new.{{ $field }} != null && !(has(pool.old.{{ $field }}) && pool.old.{{ $field }} == pool.new.{{ $field }}),
  {
    'path': dyn(pool.path + '.{{ $field }}'),
    'new': dyn(pool.new.{{ $field }}),
    'old': has(pool.old.{{ $field }}) && type(pool.old.{{ $field }}) == {{ $type }} ? dyn(pool.old.{{ $field }}) : dyn({{ eq $type "map" | ternary "{}" "[]" }})
  })
{{- end }}

{{/* (list rules what): the fault of a list or map that is too long. */}}
{{- define "nodekit-policy.tooMany" -}}
{{- $cause := printf "string(size(field.new)) + ' %s are more than the %v that a pool may have'" (index . 1) (index . 0).maxEntries }}
{{- include "nodekit-policy.fault" (list "too-many" "field.path" $cause "remove some") }}
{{- end }}
