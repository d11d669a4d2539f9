apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "nodevet.metadata" . | nindent 2 }}
data:
  config.yaml: |
    # Change this with Helm: after an edit by hand, Helm 4 upgrades and rolls back only with --force-conflicts.
    # To let every Node write through at once, and leave Helm working:
    #   kubectl delete validatingwebhookconfiguration,mutatingwebhookconfiguration {{ include "nodevet.name" . }} --ignore-not-found
    {{- include "nodevet.config" . | nindent 4 }}
