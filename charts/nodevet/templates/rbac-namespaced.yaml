{{- /* Each Role's rules. Every API server makes `default`, `kube-public` and `kube-system`. */}}

{{- define "nodevet.rules.lease" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "nodevet.leaseName" . | quote }}]
  verbs: [get, create, update]
{{- end }}

{{- define "nodevet.rules.tls" -}}
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [{{ include "nodevet.tlsSecret" . }}]
  verbs: [get, list, watch, create, update, patch]
{{- end }}

{{- define "nodevet.rules.default" -}}
# Events about Nodes and CSRs, which have no namespace, go here.
- apiGroups: [""]
  resources: [events]
  verbs: [create]
- apiGroups: [""]
  resources: [services]
  resourceNames: [kubernetes]
  verbs: [get, list, watch]
{{- end }}

{{- define "nodevet.rules.cluster-info" -}}
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [cluster-info]
  verbs: [get, list, watch]
{{- end }}

{{- define "nodevet.rules.kubeadm-config" -}}
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [kubeadm-config]
  verbs: [get, list, watch]
{{- end }}

{{- define "nodevet.rules.host-network" -}}
# Means nothing outside OpenShift.
- apiGroups: [security.openshift.io]
  resources: [securitycontextconstraints]
  resourceNames: [hostnetwork-v2]
  verbs: [use]
{{- end }}

{{- $name := include "nodevet.name" . }}
{{- $namespaces := dict "lease" (include "nodevet.leaseNamespace" .) "default" "default" "cluster-info" "kube-public" "kubeadm-config" "kube-system" }}
{{- if eq (include "nodevet.certificateMode" .) "selfManaged" }}
{{- $_ := set $namespaces "tls" .Release.Namespace }}
{{- end }}
{{- if .Values.hostNetwork }}
{{- $_ := set $namespaces "host-network" .Release.Namespace }}
{{- end }}
{{- range $role, $namespace := $namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-{{ $role }}
  namespace: {{ quote $namespace }}
  labels:
    {{- include "nodevet.labels" $ | nindent 4 }}
rules:
  {{- include (print "nodevet.rules." $role) $ | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-{{ $role }}
  namespace: {{ quote $namespace }}
  labels:
    {{- include "nodevet.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-{{ $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
