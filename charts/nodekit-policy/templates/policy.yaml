{{- $rules := include "nodekit-policy.rules" . | fromJson }}
{{- $context := dict "rules" $rules "values" .Values }}

{{- /* What values.schema.json cannot check. */}}
{{- range $i, $pattern := .Values.syncLabels }}
{{- /* An empty alternative always matches, unless the rest does not compile. */}}
{{-   if not (regexMatch (print "|" $pattern) "") }}
{{-     fail (printf "syncLabels[%d]: %q does not compile; fix: give a Go regular expression, as Cluster API takes" $i $pattern) }}
{{-   end }}
{{- end }}
{{- range $i, $entry := .Values.reserveKeys }}
{{-   if has $entry ($.Values.allowKeys | default list) }}
{{-     fail (printf "reserveKeys[%d]: %q is both allowed and reserved; fix: keep one of the two" $i $entry) }}
{{-   end }}
{{- end }}
{{- if and (has "Deny" .Values.validationActions) (has "Warn" .Values.validationActions) }}
{{-   fail "validationActions: the API server refuses Deny beside Warn; fix: keep one of the two" }}
{{- end -}}

apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ quote .Release.Name }}
  labels:
    app.kubernetes.io/name: nodekit-policy
    app.kubernetes.io/instance: {{ quote .Release.Name }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [apps.cozystack.io]
        apiVersions: [v1alpha1]
        operations: [CREATE, UPDATE]
        resources: [kubernetesnodeses, kuberneteses]
  variables:
    {{- /* Before Kubernetes 1.33, a loop in CEL cannot see its own index. */}}
    - name: indexes
      expression: {{ until (int $rules.maxEntries) | toJson | quote }}
    {{- /* The old and the new pools, each by its path. */}}
    - name: versions
      expression: |-
        [dyn(oldObject), dyn(object)].map(version, version != null && has(version.spec) && type(version.spec) == map ? version.spec : {}).map(spec,
          request.resource.resource == 'kubernetesnodeses' ? dyn({'': spec}) :
          has(spec.nodeGroups) && spec.nodeGroups != null ? dyn(spec.nodeGroups) : dyn({}))
    {{- /* The pools that this request adds or changes. */}}
    - name: changes
      expression: |-
        [type(variables.versions[0]) == map ? variables.versions[0] : {}].map(old, [type(variables.versions[1]) == map ? variables.versions[1] : {}].map(new,
          new.map(name, new[name] != null && !(name in old && old[name] == new[name]), {
            'path': dyn(request.resource.resource == 'kubernetesnodeses' ? 'spec' : 'spec.nodeGroups[' + name + ']'),
            'new': dyn(new[name]),
            'old': name in old && type(old[name]) == map ? dyn(old[name]) : dyn({})
          }))[0])[0]
    - name: pools
      expression: variables.changes.filter(pool, type(pool.new) == map)
    - name: shapeFaults
      expression: |-
        (type(variables.versions[1]) == map || variables.versions[1] == variables.versions[0] ? '' :
          {{ include "nodekit-policy.wrongType" (list "'spec.nodeGroups'" "a map" "write each pool under its name") }})
        + variables.changes.map(pool, type(pool.new) != map,
          {{ include "nodekit-policy.wrongType" (list "pool.path" "a map" "give the pool's values") }}).join()
    - name: taints
      expression: |-
        {{- include "nodekit-policy.changed" (list "taints" "list") | nindent 8 }}
    {{- range list "roleFaults" "labelFaults" "gpuFaults" "taintFaults" "duplicateTaints" }}
    - name: {{ . }}
      expression: |-
        {{- include (print "nodekit-policy." .) $context | nindent 8 }}
    {{- end }}
    - name: faults
      expression: >-
        variables.shapeFaults + variables.roleFaults + variables.labelFaults
        + variables.gpuFaults + variables.taintFaults + variables.duplicateTaints
  {{- /* One validation, because the API server reports only the first that fails. */}}
  validations:
    - expression: variables.faults == ''
      reason: Invalid
      message: a pool has bad roles, labels or taints; nodekit validate lists them
      {{- /* The API server drops a message that has a line break or more than 5 KiB. */}}
      messageExpression: |-
        [size(variables.faults) > 4000 ? string(variables.faults).substring(0, 4000) + '...' : string(variables.faults)].map(text,
          size(bytes(text)) > 4100 ? text.substring(0, 1000) + '...' : text)[0].replace('\n', ' ').replace('\r', ' ')
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ quote .Release.Name }}
  labels:
    app.kubernetes.io/name: nodekit-policy
    app.kubernetes.io/instance: {{ quote .Release.Name }}
spec:
  policyName: {{ quote .Release.Name }}
  validationActions: {{ toJson .Values.validationActions }}
  {{- with .Values.namespaceSelector }}
  matchResources:
    namespaceSelector: {{ toJson . }}
  {{- end }}
