{{- with .Values.networkPolicy }}
{{- if .enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "nodule-cds.metadata" $ | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "nodule-cds.selector" $ | nindent 6 }}
  policyTypes: [Ingress, Egress]
  {{- /* A rule with an empty `from` would let everyone in. */}}
  {{- if or .callers .scrapers }}
  ingress:
    {{- with .callers }}
    - {from: {{ toJson . }}, ports: [{port: 8000}]}
    {{- end }}
    {{- with .scrapers }}
    - {from: {{ toJson . }}, ports: [{port: 9090}]}
    {{- end }}
  {{- end }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- range .egress }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
{{- end }}
