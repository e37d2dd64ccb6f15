{{/*
nodekit._faults takes a helper's dict, and gives a line for each fault in it.
The checks are those of the Go packages labels and taints, in the same order.
*/}}
{{- define "nodekit._faults" -}}
{{- $rules := include "nodekit._rules" . | fromJson }}
{{- $faults := include "nodekit._policyFaults" (list $rules .policy) }}
{{- $faults }}
{{- if not (or (kindIs "map" .pool) (kindIs "invalid" .pool)) }}
{{-   include "nodekit._wrongType" (list (.path | default "pool") .pool "a map" "give the pool's values") }}
{{- else if not $faults }}
{{-   $pool := .pool | default dict }}
{{-   $context := dict "rules" $rules "policy" (.policy | default dict) "pool" $pool }}
{{-   $prefix := empty .path | ternary "" (print .path ".") }}
{{-   range $field, $shape := dict
        "roles" (list "slice" "a list" "write it as [batch, edge]")
        "labels" (list "map" "a map" "write each label as key: \"value\"")
        "taints" (list "slice" "a list" "write each taint as - {key: k, value: \"v\", effect: NoSchedule}")
        "gpus" (list "slice" "a list" "write each GPU as - name: DEVICE") }}
{{-     $value := index $pool $field }}
{{-     $at := print $prefix $field }}
{{-     if kindIs "invalid" $value }}
{{-     else if not (kindIs (first $shape) $value) }}
{{-       include "nodekit._wrongType" (concat (list $at $value) (rest $shape)) }}
{{-     else if ne $field "gpus" }}
{{-       if gt (len $value) (int $rules.maxEntries) }}
{{-         include "nodekit._fault" (list "too-many" $at (printf "%d %s are more than the %v that a pool may have" (len $value) $field $rules.maxEntries) "remove some") }}
{{-       else }}
{{-         include (printf "nodekit._%sFaults" $field) (list $context $at) }}
{{-       end }}
{{-     end }}
{{-   end }}
{{- end }}
{{- end }}

{{/* (list rule field cause fix) */}}
{{- define "nodekit._fault" -}}
{{- printf "\n%s: %s; fix: %s [%s]" (index . 1) (index . 2) (index . 3) (index . 0) }}
{{- end }}

{{/* (list field value wanted fix) */}}
{{- define "nodekit._wrongType" -}}
{{- $value := index . 1 }}{{ $wanted := index . 2 }}
{{- $got := get (dict "invalid" "null" "bool" "a boolean" "map" "a map" "slice" "a list") (kindOf $value) }}
{{- $got = $got | default (typeIs "string" $value | ternary "a string" "a number") }}
{{- $rule := eq $wanted "a string" | ternary "not-a-string" "wrong-type" }}
{{- include "nodekit._fault" (list $rule (index . 0) (printf "Helm read %s where %s belongs" $got $wanted) (index . 3)) }}
{{- end }}

{{/* (list field value) */}}
{{- define "nodekit._notString" -}}
{{- include "nodekit._wrongType" (concat . (list "a string" "quote it, as in \"on\", \"1.10\" or \"\", or pass it with --set-string")) }}
{{- end }}

{{/* (list rules rule field value) */}}
{{- define "nodekit._valueFaults" -}}
{{- $rules := index . 0 }}{{ $at := index . 2 }}{{ $value := index . 3 }}
{{- if not (typeIs "string" $value) }}
{{-   include "nodekit._notString" (list $at $value) }}
{{- else if and $value (not (include "nodekit._validName" (list $rules $value))) }}
{{-   include "nodekit._fault" (list (index . 1) $at (printf "Kubernetes rejects the value %.320q" $value) $rules.nameFix) }}
{{- end }}
{{- end }}

{{/* (list context field key) */}}
{{- define "nodekit._labelOwnerFaults" -}}
{{- $context := index . 0 }}{{ $at := index . 1 }}{{ $key := index . 2 }}
{{- $override := include "nodekit._override" (list $context.policy $key) }}
{{- if eq $override "reserved" }}
{{-   include "nodekit._fault" (list "label-reserved" $at (print $key " is reserved by the policy") "use another key") }}
{{- else if not $override }}
{{-   with include "nodekit._owner" (list $context.rules.labelOwners $key) }}
{{-     include "nodekit._fault" (list "label-owned" $at (print $key " belongs to " .) "remove it, or allow the key in the policy") }}
{{-   end }}
{{- end }}
{{- end }}

{{/* (list context field) */}}
{{- define "nodekit._rolesFaults" -}}
{{- $context := index . 0 }}{{ $path := index . 1 }}{{ $rules := $context.rules }}
{{- $seen := dict }}
{{- range $i, $role := $context.pool.roles }}
{{-   $at := printf "%s[%d]" $path $i }}
{{-   if not (typeIs "string" $role) }}
{{-     include "nodekit._notString" (list $at $role) }}
{{-   else if not (include "nodekit._validName" (list $rules $role)) }}
{{-     include "nodekit._fault" (list "role-name" $at (printf "Kubernetes rejects the role %.320q" $role) $rules.nameFix) }}
{{-   else if hasKey $seen $role }}
{{-     include "nodekit._fault" (list "role-duplicate" $at (printf "the role %q is also at %s" $role (get $seen $role)) "remove one of the two") }}
{{-   else }}
{{-     $_ := set $seen $role $at }}
{{-     include "nodekit._labelOwnerFaults" (list $context $at (print $rules.rolePrefix $role)) }}
{{-   end }}
{{- end }}
{{- end }}

{{/* (list context field) */}}
{{- define "nodekit._labelsFaults" -}}
{{- $context := index . 0 }}{{ $path := index . 1 }}{{ $rules := $context.rules }}
{{- range $key, $value := $context.pool.labels }}
{{-   $quoted := printf "%.320q" $key }}
{{-   $at := printf "%s[%s]" $path ($quoted | trimPrefix "\"" | trimSuffix "\"") }}
{{-   $name := splitList "/" $key | last }}
{{-   if not (include "nodekit._validKey" (list $rules $key)) }}
{{-     include "nodekit._fault" (list "label-key" $at (print "Kubernetes rejects the key " $quoted) $rules.keyFix) }}
{{-   else if hasPrefix $rules.rolePrefix $key }}
{{-     include "nodekit._fault" (list "label-role" $at (print $key " is a role, and a kubelet given it as a label does not start") (printf "remove it and add %q to roles" $name)) }}
{{-   else }}
{{-     $owned := include "nodekit._labelOwnerFaults" (list $context $at $key) }}
{{-     $owned }}
{{-     if not (or $owned (include "nodekit._kubeletAccepts" (list $rules $key)) (include "nodekit._synced" (list $rules $context.policy $key))) }}
{{-       include "nodekit._fault" (list "label-no-route" $at
            (print $key " has no route to a Node: the kubelet refuses it and Cluster API does not sync it")
            (printf "use node-restriction.kubernetes.io/%s, or a domain of your own" $name)) }}
{{-     end }}
{{-   end }}
{{-   include "nodekit._valueFaults" (list $rules "label-value" $at $value) }}
{{-   if and (eq $key "gpu") $context.pool.gpus }}
{{-     include "nodekit._fault" (list "label-owned" $at "gpu belongs to the platform, which sets it to \"on\" on this pool" "remove it") }}
{{-   end }}
{{- end }}
{{- end }}

{{/* (list context field) */}}
{{- define "nodekit._taintsFaults" -}}
{{- $context := index . 0 }}{{ $path := index . 1 }}
{{- $seen := dict }}
{{- range $i, $taint := $context.pool.taints }}
{{-   $at := printf "%s[%d]" $path $i }}
{{-   if not (kindIs "map" $taint) }}
{{-     include "nodekit._wrongType" (list $at $taint "a map" "write it as {key: k, value: \"v\", effect: NoSchedule}") }}
{{-   else }}
{{-     include "nodekit._taintFaults" (list $context $at $taint) }}
{{-     $identity := list (get $taint "key") (get $taint "effect") | toJson }}
{{-     if hasKey $seen $identity }}
{{-       include "nodekit._fault" (list "taint-duplicate" $at (printf "it has the key and effect of %s, and the API server refuses such a Node" (get $seen $identity)) "remove one of the two") }}
{{-     else }}
{{-       $_ := set $seen $identity $at }}
{{-     end }}
{{-   end }}
{{- end }}
{{- end }}

{{/* (list context field taint). Sprig's get gives "" for a field that is absent. */}}
{{- define "nodekit._taintFaults" -}}
{{- $context := index . 0 }}{{ $at := index . 1 }}{{ $taint := index . 2 }}{{ $rules := $context.rules }}
{{- range $field, $_ := omit $taint "key" "value" "effect" }}
{{-   include "nodekit._fault" (list "unknown-field" $at (printf "a taint has no field %.320q" $field) "use only key, value and effect") }}
{{- end }}

{{- $key := get $taint "key" }}
{{- $keyAt := print $at ".key" }}
{{- if not (typeIs "string" $key) }}
{{-   include "nodekit._notString" (list $keyAt $key) }}
{{- else if not (include "nodekit._validKey" (list $rules $key)) }}
{{-   include "nodekit._fault" (list "taint-key" $keyAt (printf "Kubernetes rejects the key %.320q" $key) $rules.keyFix) }}
{{- else }}
{{-   $override := include "nodekit._override" (list $context.policy $key) }}
{{-   if eq $override "reserved" }}
{{-     include "nodekit._fault" (list "taint-reserved" $keyAt (printf "%q is reserved by the policy" $key) "use another key") }}
{{-   else if not $override }}
{{-     with include "nodekit._owner" (list $rules.taintOwners $key) }}
{{-       include "nodekit._fault" (list "taint-reserved" $keyAt (printf "%q is reserved for %s" $key .) "use a domain of your own, or allow the key in the policy") }}
{{-     end }}
{{-   end }}
{{- end }}

{{- include "nodekit._valueFaults" (list $rules "taint-value" (print $at ".value") (get $taint "value")) }}

{{- if not (has $taint.effect $rules.effects) }}
{{-   $cause := empty $taint.effect | ternary "a taint needs an effect" (printf "%.320q is not a taint effect" (toString $taint.effect)) }}
{{-   include "nodekit._fault" (list "taint-effect" (print $at ".effect") $cause (print "use one of " (join ", " $rules.effects))) }}
{{- end }}
{{- end }}

{{/* (list rules policy) */}}
{{- define "nodekit._policyFaults" -}}
{{- $rules := index . 0 }}{{ $policy := index . 1 }}
{{- if kindIs "invalid" $policy }}
{{- else if not (kindIs "map" $policy) }}
{{-   include "nodekit._wrongType" (list "policy" $policy "a map" "give syncLabels, allowKeys and reserveKeys") }}
{{- else }}
{{-   range $option, $entries := $policy }}
{{-     $path := print "policy." $option }}
{{-     if not (has $option (list "syncLabels" "allowKeys" "reserveKeys")) }}
{{-       include "nodekit._fault" (list "policy-option" $path "there is no such option" "use syncLabels, allowKeys or reserveKeys") }}
{{-     else if kindIs "invalid" $entries }}
{{-     else if not (kindIs "slice" $entries) }}
{{-       include "nodekit._wrongType" (list $path $entries "a list" "put it in [ and ]") }}
{{-     else }}
{{-       range $i, $entry := $entries }}
{{-         $at := printf "%s[%d]" $path $i }}
{{-         if not (typeIs "string" $entry) }}
{{-           include "nodekit._notString" (list $at $entry) }}
{{-         else if eq $option "syncLabels" }}
{{- /* An empty alternative always matches, unless the rest does not compile. */}}
{{-           if not (regexMatch (print "|" $entry) "") }}
{{-             include "nodekit._fault" (list "policy-option" $at (printf "%q does not compile" $entry) "give a Go regular expression, as Cluster API takes") }}
{{-           end }}
{{-         else if not (include "nodekit._validKey" (list $rules (regexReplaceAllLiteral "/\\*$" $entry "/any"))) }}
{{-           include "nodekit._fault" (list "policy-option" $at (printf "%q is not a valid key" $entry) "give a key such as example.com/team, or a domain as example.com/*") }}
{{-         else if and (eq $option "reserveKeys") (kindIs "slice" $policy.allowKeys) (has $entry $policy.allowKeys) }}
{{-           include "nodekit._fault" (list "policy-option" $at (printf "%q is both allowed and reserved" $entry) "keep one of the two") }}
{{-         end }}
{{-       end }}
{{-     end }}
{{-   end }}
{{- end }}
{{- end }}
