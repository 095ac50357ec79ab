# docs/deployment.md walks through an install.

image:
  # Required: where you pushed the image built from the Containerfile.
  repository: ""
  # The default is the chart's appVersion. A digest takes precedence.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# The configuration file (docs/configuration.md). Give one of the two.
# Its text, which the chart keeps in a Secret: --set-file config=config.toml
config: ""
# The name of your own Secret, which has it under the key config.toml.
configSecret: ""

# These appear beside config.toml, each entry as a file, so it names them without a folder.
# Names of your Secrets: private keys, JWK Sets, certificates.
secrets: []
# Names of your ConfigMaps: model files, local codes.
configMaps: []
# The same, as part of the release: --set-file 'files.codes\.csv=codes.csv'
files: {}

# With a Secret here the ledger is on PostgreSQL. Without one it is SQLite on a volume.
postgres:
  secret: ""
  # The entry that holds postgresql://USER:PASSWORD@HOST/NAME
  key: url

# SQLite's volume. It must be block storage or a local disk, never NFS or SMB.
persistence:
  size: 10Gi
  storageClass: ""
  existingClaim: ""

# More than one replica, and autoscaling, need PostgreSQL.
replicas: 1
autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 6
  cpuPercent: 70
# Made when there can be several replicas. With one, it could only block a node's drain.
disruptionBudget:
  maxUnavailable: 1

# SQLite only: stops the service and keeps an idle pod on the volume, to restore a backup.
maintenance: false

# No CPU limit: throttling would spend a hook's deadline. A process uses about one core at most.
resources:
  requests: {cpu: 500m, memory: 256Mi}
  limits: {memory: 1Gi}

service:
  port: 80
  # "::" in an IPv6 cluster.
  listenAddress: 0.0.0.0

ingress:
  enabled: false
  className: ""
  # The host of public_url.
  host: ""
  # The Secret with the host's certificate. There is no ingress without TLS.
  tlsSecret: ""
  annotations: {}

networkPolicy:
  enabled: true
  # Who may connect, as NetworkPolicy peers. Empty is nobody.
  # To the service: the ingress controller.
  callers: []
  # To /metrics, which has its own port: Prometheus.
  scrapers: []
  # Where the pods may connect, besides DNS. Add `to`, with the addresses of your EHR and database.
  egress:
    - ports: [{port: 443}, {port: 5432}]

# Both need the Prometheus Operator. `labels` are those by which your Prometheus selects them.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

sweep:
  # One CronJob each, such as
  #   {site: general, schedule: "0 2 * * 6", timeZone: Europe/London, claim: sweep-general}
  # `claim` is your PersistentVolumeClaim for the export, from which a killed sweep resumes.
  # `args` adds options of `nodule-cds sweep`, and `suspend: true` pauses the schedule.
  schedules: []
  # Allow 512Mi more for each further worker.
  workers: 2
  # A sweep that has not ended by then is stopped, and the next one resumes it.
  deadlineHours: 144
  resources:
    requests: {cpu: "1", memory: 2Gi}
    limits: {memory: 2Gi}

# The image's user. On OpenShift, which assigns its own, set all three to null.
podSecurityContext:
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001

# The pods need no access to the Kubernetes API, and get no token.
serviceAccountName: ""
priorityClassName: ""
podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
extraEnv: []
