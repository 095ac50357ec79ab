{{/* The configuration and the files that came as values, under the given metadata. */}}
{{- define "nodule-cds.config" -}}
{{- with .root.Values.config }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- toYaml $.metadata | nindent 2 }}
data:
  config.toml: {{ b64enc . | quote }}
{{- end }}
{{- with .root.Values.files }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- toYaml $.metadata | nindent 2 }}
binaryData:
  {{- range $name, $content := . }}
  {{ quote $name }}: {{ b64enc $content | quote }}
  {{- end }}
{{- end }}
{{- end -}}
