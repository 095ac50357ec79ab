{{- /*
Runs before anything is replaced, so that a bad image, configuration or migration fails the upgrade
and leaves the old pods serving. The release's own Secret is still the old one, hence the copy.
Maintenance must be within reach whatever is broken, so it skips this.
*/ -}}
{{- if not .Values.maintenance }}
{{- $name := printf "%s-prepare" (include "nodule-cds.name" .) }}
{{- $metadata := set (include "nodule-cds.metadata" . | fromYaml) "name" $name }}
{{- $hook := dict "helm.sh/hook" "pre-install,pre-upgrade" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $_ := set $metadata "annotations" (set $hook "helm.sh/hook-weight" "0") }}
{{- include "nodule-cds.config" (dict "root" . "metadata" $metadata) }}
{{- $_ := set $hook "helm.sh/hook-weight" "1" }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  backoffLimit: 0
  ttlSecondsAfterFinished: 86400
  template:
    metadata:
      labels:
        {{- include "nodule-cds.podLabels" (dict "root" . "component" "prepare") | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      {{- include "nodule-cds.pod" . | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: prepare
          {{- include "nodule-cds.container" . | nindent 10 }}
          command:
            - nodule-cds
            - serve
            - --migrate-only
            {{- /* The first pod sets up a new ledger. It migrates SQLite too, whose volume is in use. */}}
            {{- if not (and .Values.postgres.secret .Release.IsUpgrade) }}
            - --database=sqlite:////tmp/trial.db
            {{- end }}
          resources: {{ toJson .Values.resources }}
          volumeMounts:
            {{- include "nodule-cds.mounts" . | nindent 12 }}
      volumes:
        {{- include "nodule-cds.volumes" (dict "root" . "name" $name) | nindent 8 }}
{{- end }}
