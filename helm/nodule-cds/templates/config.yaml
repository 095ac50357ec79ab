{{- include "nodule-cds.config" (dict "root" . "metadata" (include "nodule-cds.metadata" . | fromYaml)) }}
