{{- if eq .Values.cluster "virtual" }}
{{- $image := required "image is required: none is published, so build the Dockerfile and name the result" .Values.image }}
{{- if and .Values.maxMissingSources .Values.allowMassDelete }}
{{- fail "maxMissingSources and allowMassDelete exclude each other" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "csinode-syncer.labels" . | nindent 4 }}
spec:
  replicas: {{ int .Values.replicas }}
  strategy:
    # Without a Lease, two syncers could replace drivers on two nodes at once.
    type: {{ if include "csinode-syncer.elects" . }}RollingUpdate{{ else }}Recreate{{ end }}
  selector:
    matchLabels:
      {{- include "csinode-syncer.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "csinode-syncer.labels" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ .Release.Name | quote }}
      # Long enough to finish a driver's replacement on a slow server.
      terminationGracePeriodSeconds: 100
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: syncer
          image: {{ $image | quote }}
          args:
            - csinode
            - sync
            - {{ printf "--physical-kubeconfig=/etc/physical/%s" .Values.physicalKubeconfig.key | quote }}
            - {{ required "clusterID is required" .Values.clusterID | printf "--cluster-id=%s" | quote }}
            - {{ required "binding is required" .Values.binding | printf "--binding=%s" | quote }}
            - --workers={{ int .Values.workers }}
            - --resync={{ .Values.resync }}
            - --log-level={{ .Values.logLevel }}
            - --health-address=:8081
            {{- if .Values.metrics.enabled }}
            - --metrics-address=:{{ int .Values.metrics.port }}
            {{- end }}
            {{- with .Values.maxMissingSources }}
            - --max-missing-sources={{ int . }}
            {{- end }}
            {{- if .Values.allowMassDelete }}
            - --allow-mass-delete
            {{- end }}
            {{- if include "csinode-syncer.elects" . }}
            - --leader-elect
            - --lease-name={{ .Release.Name }}
            - --lease-namespace={{ .Release.Namespace }}
            {{- end }}
          ports:
            - name: health
              containerPort: 8081
            {{- if .Values.metrics.enabled }}
            - name: metrics
              containerPort: {{ int .Values.metrics.port }}
            {{- end }}
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            timeoutSeconds: 6
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - name: physical
              mountPath: /etc/physical
              readOnly: true
      volumes:
        - name: physical
          secret:
            secretName: {{ required "physicalKubeconfig.secretName is required" .Values.physicalKubeconfig.secretName | quote }}
            defaultMode: 288 # 0440
      {{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
{{- end }}
