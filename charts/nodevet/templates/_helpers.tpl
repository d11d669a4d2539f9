{{- define "nodevet.name" -}}
{{- $name := ternary .Release.Name (printf "%s-nodevet" .Release.Name) (contains "nodevet" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{- define "nodevet.selectorLabels" -}}
app.kubernetes.io/name: nodevet
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "nodevet.labels" -}}
{{ include "nodevet.selectorLabels" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | trunc 63 | quote }}
{{- end }}

{{/* The metadata of most namespaced objects. */}}
{{- define "nodevet.metadata" -}}
name: {{ include "nodevet.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "nodevet.labels" . | nindent 2 }}
{{- end }}

{{- define "nodevet.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end -}}
{{- end }}

{{/* The name that the API server expects in the webhook's certificate. */}}
{{- define "nodevet.dnsName" -}}
{{ include "nodevet.name" . }}.{{ .Release.Namespace }}.svc
{{- end }}

{{/* Each mode has a Secret of its own, because a Secret's type cannot change. */}}
{{- define "nodevet.tlsSecret" -}}
{{- with .Values.certificates -}}
{{- if eq .mode "existingSecret" -}}
{{ required "certificates.existingSecret.name is needed in this certificates.mode" .existingSecret.name }}
{{- else -}}
{{ include "nodevet.name" $ }}-{{ get (dict "selfManaged" "tls" "certManager" "cert-manager-tls" "openshift" "service-ca-tls") .mode }}
{{- end -}}
{{- end -}}
{{- end }}

{{- define "nodevet.leaseName" -}}
{{ .Values.leaderElection.name | default (include "nodevet.name" .) }}
{{- end }}

{{- define "nodevet.leaseNamespace" -}}
{{ .Values.leaderElection.namespace | default .Release.Namespace }}
{{- end }}

{{/* The config file, with the keys under nodeclientcert moved to nodeClientCert. */}}
{{- define "nodevet.config" -}}
{{- $clientCert := deepCopy (.Values.config.nodeClientCert | default dict) -}}
{{- range $key, $value := .Values.config.nodeclientcert -}}
{{- $_ := set $clientCert $key $value -}}
{{- end -}}
{{- toYaml (set (omit .Values.config "nodeclientcert") "nodeClientCert" $clientCert) -}}
{{- end }}
