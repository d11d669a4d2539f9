apiVersion: v1
kind: Service
metadata:
  {{- include "nodevet.metadata" . | nindent 2 }}
  {{- if eq .Values.certificates.mode "openshift" }}
  annotations:
    service.beta.openshift.io/serving-cert-secret-name: {{ include "nodevet.tlsSecret" . }}
  {{- end }}
spec:
  selector:
    {{- include "nodevet.selectorLabels" . | nindent 4 }}
  ports:
    - name: webhook
      port: 443
      targetPort: webhook
    - name: metrics
      port: {{ .Values.metrics.port }}
      targetPort: metrics
