apiVersion: v1
kind: ConfigMap
metadata:
  name: result
binaryData:
  output: {{ include .Values.helper .Values.args | b64enc | quote }}
