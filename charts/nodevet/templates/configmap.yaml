apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "nodevet.metadata" . | nindent 2 }}
data:
  config.yaml: |
    {{- include "nodevet.config" . | nindent 4 }}
