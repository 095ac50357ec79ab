{{- $name := include "nodule-cds.name" . }}
{{- $sweep := .Values.sweep }}
{{- range $sweep.schedules }}
{{- $job := printf "%s-sweep-%s" $name .site }}
{{- /* A site's id may have capitals and end in a hyphen. A name may not, nor pass 52 characters. */}}
{{- if not (regexMatch "^[a-z0-9-]*[a-z0-9]$" .site) }}
{{- $job = printf "%s-%s" (lower $job) (sha256sum .site | trunc 6) }}
{{- end }}
{{- $job = include "nodule-cds.shortened" (list $job 52) }}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- set (include "nodule-cds.metadata" $ | fromYaml) "name" $job | toYaml | nindent 2 }}
spec:
  schedule: {{ quote .schedule }}
  {{- with .timeZone }}
  timeZone: {{ quote . }}
  {{- end }}
  suspend: {{ or $.Values.maintenance .suspend (eq (int $.Values.replicas) 0) }}
  concurrencyPolicy: Forbid
  {{- /* A night's sweep that was missed must not start in clinic hours. */}}
  startingDeadlineSeconds: 3600
  jobTemplate:
    spec:
      backoffLimit: 3
      activeDeadlineSeconds: {{ mul $sweep.deadlineHours 3600 }}
      podFailurePolicy:
        rules:
          - action: Ignore
            onPodConditions: [{type: DisruptionTarget, status: "True"}]
      template:
        metadata:
          labels:
            {{- include "nodule-cds.podLabels" (dict "root" $ "component" "sweep") | nindent 12 }}
          annotations: {{ toJson $.Values.podAnnotations }}
        spec:
          {{- include "nodule-cds.pod" $ | nindent 10 }}
          restartPolicy: Never
          {{- if not $.Values.postgres.secret }}
          {{- /* SQLite's locks and shared memory work between processes of one machine only. */}}
          affinity:
            podAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                - topologyKey: kubernetes.io/hostname
                  labelSelector:
                    matchLabels:
                      {{- include "nodule-cds.serviceSelector" $ | nindent 22 }}
          {{- end }}
          containers:
            - name: sweep
              {{- include "nodule-cds.container" $ | nindent 14 }}
              workingDir: /work
              command:
                - nodule-cds
                - sweep
                - {{ quote .site }}
                - --workers={{ int $sweep.workers }}
                {{- /* A failure is retried, and after a finished sweep that would export again. */}}
                - --allow-partial
                - --out=/work/worklist.csv
                {{- range .args }}
                - {{ quote . }}
                {{- end }}
              resources: {{ toJson $sweep.resources }}
              volumeMounts:
                {{- include "nodule-cds.mounts" $ | nindent 16 }}
                {{- include "nodule-cds.ledgerMount" $ | nindent 16 }}
                - {name: work, mountPath: /work}
          volumes:
            {{- include "nodule-cds.volumes" (dict "root" $ "name" $name) | nindent 12 }}
            {{- include "nodule-cds.ledgerVolume" $ | nindent 12 }}
            - name: work
              persistentVolumeClaim: {claimName: {{ quote .claim }}}
{{- end }}
