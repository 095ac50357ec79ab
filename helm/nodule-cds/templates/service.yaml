apiVersion: v1
kind: Service
metadata:
  {{- include "nodule-cds.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "nodule-cds.serviceSelector" . | nindent 4 }}
  ports:
    - {name: http, port: {{ int .Values.service.port }}, targetPort: http}
    - {name: metrics, port: 9090, targetPort: metrics}
