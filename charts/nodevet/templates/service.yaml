apiVersion: v1
kind: Service
metadata:
  {{- include "nodevet.metadata" . | nindent 2 }}
  {{- if eq (include "nodevet.certificateMode" .) "openshift" }}
  annotations:
    service.beta.openshift.io/serving-cert-secret-name: {{ include "nodevet.tlsSecret" . }}
  {{- end }}
spec:
  selector:
    {{- include "nodevet.selectorLabels" . | nindent 4 }}
  ports:
    {{- if include "nodevet.hasWebhook" . }}
    - name: webhook
      port: 443
      targetPort: webhook
    {{- end }}
    - name: metrics
      port: {{ .Values.metrics.port }}
      targetPort: metrics
