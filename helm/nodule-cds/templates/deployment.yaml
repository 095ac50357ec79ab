{{- $name := include "nodule-cds.name" . -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "nodule-cds.metadata" . | nindent 2 }}
spec:
  {{- if .Values.maintenance }}
  replicas: 1
  {{- else if not .Values.autoscaling.enabled }}
  replicas: {{ int .Values.replicas }}
  {{- end }}
  strategy:
    {{- if .Values.postgres.secret }}
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- else }}
    {{- /* The volume attaches to one node, and only one version may have the file open. */}}
    type: Recreate
    {{- end }}
  selector:
    matchLabels:
      {{- include "nodule-cds.serviceSelector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "nodule-cds.podLabels" (dict "root" . "component" "service") | nindent 8 }}
      annotations:
        {{- /* The configuration is read at the start, so a change must replace the pods. */}}
        {{- $checksum := list .Values.config .Values.files | toYaml | sha256sum }}
        {{- merge (dict "checksum/config" $checksum) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      {{- include "nodule-cds.pod" . | nindent 6 }}
      {{- /* 5 s of preStop, 10 s for calls, 10 s for write-back, and room to spare. */}}
      terminationGracePeriodSeconds: {{ ternary 1 40 .Values.maintenance }}
      {{- if .Values.postgres.secret }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "nodule-cds.serviceSelector" $ | nindent 14 }}
        {{- end }}
      {{- end }}
      containers:
        - name: service
          {{- include "nodule-cds.container" . | nindent 10 }}
          resources: {{ toJson .Values.resources }}
          {{- if .Values.maintenance }}
          command: [sleep, infinity]
          workingDir: /var/lib/nodule-cds
          {{- else }}
          command:
            - nodule-cds
            - serve
            - "--host={{ .Values.service.listenAddress }}"
            - --port=8000
            - --metrics-port=9090
          ports:
            - {name: http, containerPort: 8000}
            - {name: metrics, containerPort: 9090}
          {{- /* The ledger is migrated before the first answer, which may take ten minutes. */}}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 300
          {{- /* Not /readyz: a restart does not mend a database. */}}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          {{- if .Values.postgres.secret }}
          {{- /* Calls still arrive until every proxy has heard that the pod is leaving. */}}
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          {{- end }}
          {{- end }}
          volumeMounts:
            {{- include "nodule-cds.mounts" . | nindent 12 }}
            {{- include "nodule-cds.ledgerMount" . | nindent 12 }}
      volumes:
        {{- include "nodule-cds.volumes" (dict "root" . "name" $name) | nindent 8 }}
        {{- include "nodule-cds.ledgerVolume" . | nindent 8 }}
