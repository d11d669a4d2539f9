{{- if and .Values.podDisruptionBudget.enabled (gt (int .Values.replicas) 1) }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "nodevet.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  # A broken nodevet must not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "nodevet.selectorLabels" . | nindent 6 }}
{{- end }}
