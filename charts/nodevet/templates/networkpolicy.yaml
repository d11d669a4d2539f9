{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "nodevet.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "nodevet.selectorLabels" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    {{- if include "nodevet.hasWebhook" . }}
    - ports:
        - {protocol: TCP, port: {{ .Values.webhook.port }}}
      {{- with .Values.networkPolicy.webhookFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
    - ports:
        - {protocol: TCP, port: {{ .Values.metrics.port }}}
      {{- with .Values.networkPolicy.metricsFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
  egress:
    {{- toYaml .Values.networkPolicy.egress | nindent 4 }}
{{- end }}
