{{/* Short enough for a suffix within a label's 63 characters. A long name ends in its own hash. */}}
{{- define "nodule-cds.name" -}}
{{- $name := ternary .Release.Name (printf "%s-nodule-cds" .Release.Name) (contains "nodule-cds" .Release.Name) -}}
{{- include "nodule-cds.shortened" (list $name 50) -}}
{{- end -}}

{{- define "nodule-cds.shortened" -}}
{{- $name := first . -}}
{{- if gt (len $name) (last .) -}}
{{ trunc (sub (last .) 7 | int) $name | trimAll "-." }}-{{ sha256sum $name | trunc 6 }}
{{- else -}}
{{ $name }}
{{- end -}}
{{- end -}}

{{/* Selects every pod of the release. */}}
{{- define "nodule-cds.selector" -}}
app.kubernetes.io/name: nodule-cds
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/* Selects the pods that answer calls. */}}
{{- define "nodule-cds.serviceSelector" -}}
{{ include "nodule-cds.selector" . }}
app.kubernetes.io/component: service
{{- end -}}

{{- define "nodule-cds.labels" -}}
{{ include "nodule-cds.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "nodule-cds.metadata" -}}
name: {{ include "nodule-cds.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "nodule-cds.labels" . | nindent 2 }}
{{- end -}}
