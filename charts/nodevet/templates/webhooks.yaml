apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "nodevet.webhookMetadata" . | nindent 2 }}
webhooks:
  - name: validate.nodevet.internal
    failurePolicy: {{ .Values.webhook.failurePolicy }}
    {{- include "nodevet.webhook" (list . "/validate") | nindent 4 }}
    matchConditions:
      # Every field is guarded: under failurePolicy Ignore, an error here would skip the webhook in silence.
      - name: new-node-or-changed-addresses
        expression: >-
          oldObject == null ||
          (has(object.status) && has(object.status.addresses) ? object.status.addresses : []) !=
          (has(oldObject.status) && has(oldObject.status.addresses) ? oldObject.status.addresses : [])
      {{- with .Values.webhook.extraMatchConditions }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
{{- if eq (toString .Values.config.mode) "repair" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "nodevet.webhookMetadata" . | nindent 2 }}
webhooks:
  # This one gets heartbeats too, so that a Node which is already wrong heals. A heartbeat must never
  # depend on nodevet, so it always fails open, and the validating webhook is the backstop.
  - name: repair.nodevet.internal
    failurePolicy: Ignore
    {{- include "nodevet.webhook" (list . "/mutate") | nindent 4 }}
    {{- with .Values.webhook.extraMatchConditions }}
    matchConditions:
      {{- toYaml . | nindent 6 }}
    {{- end }}
{{- end }}
