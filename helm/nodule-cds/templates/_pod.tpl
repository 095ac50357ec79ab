{{/* What the pods of the service, the upgrade check and the sweeps share. */}}

{{- define "nodule-cds.podLabels" -}}
{{- $own := include "nodule-cds.selector" .root | fromYaml -}}
{{- $_ := set $own "app.kubernetes.io/component" .component -}}
{{ merge $own .root.Values.podLabels | toYaml }}
{{- end -}}

{{- define "nodule-cds.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
  {{- /* Otherwise each mount would open the ledger's files to the group. */}}
  fsGroupChangePolicy: OnRootMismatch
  {{- range $key, $id := .Values.podSecurityContext }}
  {{- if $id }}
  {{ $key }}: {{ int64 $id }}
  {{- end }}
  {{- end }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $key := list "serviceAccountName" "priorityClassName" "nodeSelector" "tolerations" }}
{{- with get $.Values $key }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "nodule-cds.container" -}}
{{- with .Values.image -}}
image: {{ ternary (printf "%s@%s" .repository .digest) (printf "%s:%s" .repository (.tag | default $.Chart.AppVersion)) (ne .digest "") | quote }}
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
env:
  - name: NODULE_CDS_CONFIG
    value: /etc/nodule-cds/config.toml
  - name: NODULE_CDS_DATABASE
    {{- if .Values.postgres.secret }}
    valueFrom:
      secretKeyRef:
        name: {{ quote .Values.postgres.secret }}
        key: {{ quote .Values.postgres.key }}
    {{- else }}
    value: sqlite:////var/lib/nodule-cds/ledger.db
    {{- end }}
  {{- range .Values.extraEnv }}
  - {{ toJson . }}
  {{- end }}
{{- end -}}

{{- define "nodule-cds.mounts" -}}
- {name: config, mountPath: /etc/nodule-cds, readOnly: true}
- {name: scratch, mountPath: /tmp}
{{- end -}}

{{/* The configuration is one folder, mounted whole: a subPath would never see a rotated key. */}}
{{- define "nodule-cds.volumes" -}}
{{- $values := .root.Values -}}
- name: scratch
  emptyDir: {sizeLimit: 1Gi}
- name: config
  projected:
    defaultMode: 288 {{- /* 0440 */}}
    sources:
      {{- range prepend $values.secrets ($values.configSecret | default .name) | uniq }}
      - secret: {name: {{ quote . }}}
      {{- end }}
      {{- range $values.configMaps }}
      - configMap: {name: {{ quote . }}}
      {{- end }}
      {{- if $values.files }}
      - configMap: {name: {{ .name }}}
      {{- end }}
{{- end -}}

{{- define "nodule-cds.ledgerMount" -}}
{{- if not .Values.postgres.secret -}}
- {name: ledger, mountPath: /var/lib/nodule-cds}
{{- end -}}
{{- end -}}

{{- define "nodule-cds.ledgerVolume" -}}
{{- if not .Values.postgres.secret -}}
- name: ledger
  persistentVolumeClaim:
    claimName: {{ .Values.persistence.existingClaim | default (include "nodule-cds.name" .) | quote }}
{{- end -}}
{{- end -}}
