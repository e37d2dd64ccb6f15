{{/*
The CEL that lists a request's faults as one text, which is empty when there are
none. The checks are those of the Go packages labels and taints. An entry that the
old object had too is passed over, so that a bad pool can still be edited.

Each takes a dict with the tables (rules) and the chart's values (values).
*/}}

{{- define "nodekit-policy.ifLabelTaken" -}}
{{- include "nodekit-policy.ifTaken" (dict "values" .values "owners" .rules.labelOwners
      "reserved" (include "nodekit-policy.fault" (list "label-reserved" "at" "key + ' is reserved by the policy'" "use another key"))
      "owned" (include "nodekit-policy.fault" (list "label-owned" "at" "key + ' belongs to ' + OWNER" "remove it, or allow the key in the policy"))) | trim }}
{{- end }}

{{- define "nodekit-policy.roleFaults" -}}
{{ include "nodekit-policy.changed" (list "roles" "list") }}.map(field,
  type(field.new) != list ? {{ include "nodekit-policy.wrongType" (list "field.path" "a list" "write it as [batch, edge]") }} :
  size(field.new) > {{ .rules.maxEntries }} ? (size(field.new) <= size(field.old) && field.new.all(role, role in field.old) ? '' :
    {{ include "nodekit-policy.tooMany" (list .rules "roles") }}) :
  variables.indexes.map(i, i < size(field.new), [field.new[i]].map(role, [field.path + '[' + string(i) + ']'].map(at,
    !field.new.exists_one(other, other == role) && variables.indexes.exists(j, j < i && field.new[j] == role)
      && size(field.new.filter(other, other == role)) > size(field.old.filter(other, other == role))
      && type(role) == string && {{ include "nodekit-policy.validName" (list .rules "role") }}
      ? {{ include "nodekit-policy.fault" (list "role-duplicate" "at" "'the role ' + strings.quote(role) + ' is given twice'" "remove one of the two") }} :
    role in field.old ? '' :
    type(role) != string ? {{ include "nodekit-policy.notString" "at" }} :
    !{{ include "nodekit-policy.validName" (list .rules "role") }}
      ? {{ include "nodekit-policy.fault" (list "role-name" "at" (include "nodekit-policy.rejects" (list "role" "role")) .rules.nameFix) }} :
    [{{ toJson .rules.rolePrefix }} + role].map(key, [{{ include "nodekit-policy.domain" . }}].map(domain,
      {{- include "nodekit-policy.ifLabelTaken" . | nindent 6 }}
      '')[0])[0]
  )[0])[0]).join()
).join()
{{- end }}

{{- define "nodekit-policy.labelFaults" -}}
{{ include "nodekit-policy.changed" (list "labels" "map") }}.map(field,
  type(field.new) != map ? {{ include "nodekit-policy.wrongType" (list "field.path" "a map" "write each label as key: \"value\"") }} :
  size(field.new) > {{ .rules.maxEntries }} ? (field.new.all(key, key in field.old && field.old[key] == field.new[key]) ? '' :
    {{ include "nodekit-policy.tooMany" (list .rules "labels") }}) :
  field.new.map(key, !(key in field.old && field.old[key] == field.new[key]), [field.path + '[' + key + ']'].map(at,
    (!{{ include "nodekit-policy.validKey" .rules | indent 4 | trim }}
      ? {{ include "nodekit-policy.fault" (list "label-key" "at" (include "nodekit-policy.rejects" (list "key" "key")) .rules.keyFix) }} :
    key.startsWith({{ toJson .rules.rolePrefix }})
      ? {{ include "nodekit-policy.fault" (list "label-role" "at" "key + ' is a role, and a kubelet given it as a label does not start'" "remove it and add the part after '/' to roles") }} :
    [{{ include "nodekit-policy.domain" . }}].map(domain,
      {{- include "nodekit-policy.ifLabelTaken" . | nindent 6 }}
      !{{ include "nodekit-policy.under" .rules.kubernetesDomains }}
        || key in {{ toJson .rules.kubeletKeys }}
        || {{ include "nodekit-policy.under" .rules.kubeletDomains }}
        || {{ include "nodekit-policy.under" .rules.syncedDomains }}
        {{- range .values.syncLabels }}
        || key.matches({{ toJson . }})
        {{- end }} ? '' :
      {{ include "nodekit-policy.fault" (list "label-no-route" "at" "key + ' has no route to a Node: the kubelet refuses it and Cluster API does not sync it'" "use node-restriction.kubernetes.io/, or a domain of your own") }})[0])
    + {{ include "nodekit-policy.valueFault" (list .rules "label-value" "at" "field.new[key]") | indent 4 | trim }}
  )[0]).join()
).join()
{{- end }}

{{- define "nodekit-policy.gpuFaults" -}}
{{ include "nodekit-policy.changed" (list "gpus" "list") }}.map(field, type(field.new) != list,
  {{ include "nodekit-policy.wrongType" (list "field.path" "a list" "write each GPU as - name: DEVICE") }}
).join() + variables.pools.map(pool,
  [[pool.old, pool.new].map(spec,
    has(spec.gpus) && type(spec.gpus) == list && size(spec.gpus) > 0 && has(spec.labels) && type(spec.labels) == map && 'gpu' in spec.labels
      ? [dyn(spec.labels.gpu)] : []
  )].all(clash, size(clash[1]) > 0 && clash[1] != clash[0]),
  {{ include "nodekit-policy.fault" (list "label-owned" "pool.path + '.labels[gpu]'" (toJson "gpu belongs to the platform, which sets it to \"on\" on this pool") "remove it") }}
).join()
{{- end }}

{{- define "nodekit-policy.taintFaults" -}}
variables.taints.map(field,
  type(field.new) != list ? {{ include "nodekit-policy.wrongType" (list "field.path" "a list" "write each taint as - {key: k, value: \"v\", effect: NoSchedule}") }} :
  size(field.new) > {{ .rules.maxEntries }} ? (size(field.new) <= size(field.old) && field.new.all(taint, taint in field.old) ? '' :
    {{ include "nodekit-policy.tooMany" (list .rules "taints") }}) :
  variables.indexes.map(i, i < size(field.new) && !(field.new[i] in field.old), [field.new[i]].map(taint, [field.path + '[' + string(i) + ']'].map(path,
    type(taint) != map ? {{ include "nodekit-policy.wrongType" (list "path" "a map" "write it as {key: k, value: \"v\", effect: NoSchedule}") }} :
    taint.map(name, !(name in ['key', 'value', 'effect']),
      {{ include "nodekit-policy.fault" (list "unknown-field" "path" "'a taint has no field ' + strings.quote(name)" "use only key, value and effect") }}).join()
    + [has(taint.key) ? taint.key : ''].map(key, [path + '.key'].map(at,
      type(key) != string ? {{ include "nodekit-policy.notString" "at" }} :
      !{{ include "nodekit-policy.validKey" .rules | indent 6 | trim }}
        ? {{ include "nodekit-policy.fault" (list "taint-key" "at" (include "nodekit-policy.rejects" (list "key" "key")) .rules.keyFix) }} :
      [{{ include "nodekit-policy.domain" . }}].map(domain,
        {{- include "nodekit-policy.ifTaken" (dict "values" .values "owners" .rules.taintOwners
              "reserved" (include "nodekit-policy.fault" (list "taint-reserved" "at" "strings.quote(key) + ' is reserved by the policy'" "use another key"))
              "owned" (include "nodekit-policy.fault" (list "taint-reserved" "at" "strings.quote(key) + ' is reserved for ' + OWNER" "use a domain of your own, or allow the key in the policy"))) | trim | nindent 8 }}
        '')[0])[0])[0]
    + (!has(taint.value) ? '' : {{ include "nodekit-policy.valueFault" (list .rules "taint-value" "path + '.value'" "taint.value") | indent 4 | trim }})
    + (has(taint.effect) && taint.effect in {{ toJson .rules.effects }} ? '' :
      {{ include "nodekit-policy.fault" (list "taint-effect" "path + '.effect'" "'a taint needs a known effect'" (print "use one of " (join ", " .rules.effects))) }})
  )[0])[0]).join()
).join()
{{- end }}

{{/*
Apart from the other taint faults, since each variable has a cost limit of its own.
"clashes" are the repeated keys and effects to which this request adds a taint.
*/}}
{{- define "nodekit-policy.duplicateTaints" -}}
variables.taints.map(field, type(field.new) == list && size(field.new) <= {{ .rules.maxEntries }},
  [field.new.map(taint, type(taint) == map ? [dyn(taint.?key.orValue('')), dyn(taint.?effect.orValue(''))] : [])].map(ids,
    [variables.indexes.map(i,
      i < size(ids) && [ids[i]].all(id, size(id) > 0 && !ids.exists_one(other, other == id))
        && [field.new[i]].all(taint, !(taint in field.old)
          || size(field.new.filter(other, other == taint)) > size(field.old.filter(other, other == taint))),
      ids[i]
    )].map(clashes, size(clashes) == 0 ? '' :
      variables.indexes.map(i, i < size(ids) && ids[i] in clashes && variables.indexes.exists(j, j < i && ids[j] == ids[i]),
        {{ include "nodekit-policy.fault" (list "taint-duplicate" "field.path + '[' + string(i) + ']'" "'an earlier taint has its key and effect, and the API server refuses such a Node'" "remove one of the two") }}
      ).join())[0])[0]
).join()
{{- end }}
