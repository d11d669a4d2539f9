{{- with .Values.metrics.prometheusRule }}
{{- if .enabled }}
{{- $job := printf "job=%q, namespace=%q" (include "nodevet.name" $) $.Release.Namespace }}
{{- $group := $.Files.Get "files/alerts.yaml" | replace "JOB" $job | fromYaml }}
{{- $runbook := .runbookUrl }}
{{- range $group.rules }}
{{- $link := printf "%s#%s" ($runbook | default "docs/operations.md") (lower .alert) }}
{{- $_ := set .annotations (ternary "runbook" "runbook_url" (empty $runbook)) $link }}
{{- /* Aggregation drops the namespace, which Alertmanager routes by. */}}
{{- $_ := set .labels "namespace" $.Release.Namespace }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "nodevet.name" $ }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- merge (include "nodevet.labels" $ | fromYaml) .labels | toYaml | nindent 4 }}
spec:
  groups:
    {{- list $group | toYaml | nindent 4 }}
{{- end }}
{{- end }}
