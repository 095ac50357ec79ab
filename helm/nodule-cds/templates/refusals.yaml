{{- /* Values that the schema allows one by one, and that cannot work together. */ -}}
{{- with .Values }}
{{- if not .image.repository }}
{{- fail "Set image.repository to where you pushed the image (docs/deployment.md)." }}
{{- end }}
{{- if eq (empty .config) (empty .configSecret) }}
{{- fail "Give the sites in one way: --set-file config=config.toml, or configSecret." }}
{{- end }}
{{- if and .config (not (regexMatch `(?m)^\W*public_url\W*=` (regexReplaceAll `#.*` .config ""))) }}
{{- fail "Set public_url in the configuration: each call's JWT is checked against it." }}
{{- end }}
{{- if regexMatch `(?m)^\W*database(_file)?\W*=` (regexReplaceAll `#.*` .config "") }}
{{- fail "Remove database and database_file from the configuration: the chart uses postgres.secret, or else SQLite on a volume." }}
{{- end }}
{{- if and (not .postgres.secret) (or .autoscaling.enabled (gt (int .replicas) 1)) }}
{{- fail "More than one replica, and autoscaling, need PostgreSQL: set postgres.secret." }}
{{- end }}
{{- if and .postgres.secret .persistence.existingClaim }}
{{- fail "persistence.existingClaim is for SQLite: remove it, or postgres.secret." }}
{{- end }}
{{- with lookup "apps/v1" "Deployment" $.Release.Namespace (include "nodule-cds.name" $) }}
{{- if ne (eq .spec.strategy.type "Recreate") (empty $.Values.postgres.secret) }}
{{- fail "Adding or removing postgres.secret would leave the ledger's records behind. To start a new ledger, uninstall first." }}
{{- end }}
{{- end }}
{{- if and .postgres.secret .maintenance }}
{{- fail "maintenance is for SQLite's volume. On PostgreSQL, stop the service with replicas=0." }}
{{- end }}
{{- if and .autoscaling.enabled (not (dig "requests" "cpu" "" (.resources | default dict))) }}
{{- fail "Autoscaling needs resources.requests.cpu." }}
{{- end }}
{{- if and .ingress.enabled (not (and .ingress.host .ingress.tlsSecret)) }}
{{- fail "The ingress needs ingress.host and ingress.tlsSecret." }}
{{- end }}
{{- if and .networkPolicy.enabled .ingress.enabled (not .networkPolicy.callers) }}
{{- fail "No call could get in: list the ingress controller in networkPolicy.callers." }}
{{- end }}
{{- if and .networkPolicy.enabled .serviceMonitor.enabled (not .networkPolicy.scrapers) }}
{{- fail "No scrape could get in: list Prometheus in networkPolicy.scrapers." }}
{{- end }}
{{- $sites := list }}
{{- range .sweep.schedules }}
{{- if has .site $sites }}
{{- fail (printf "sweep.schedules has the site %s twice, and its sweeps could overlap." .site) }}
{{- end }}
{{- if eq .claim ($.Values.persistence.existingClaim | default (include "nodule-cds.name" $)) }}
{{- fail "A sweep needs its own claim: its export could fill the ledger's." }}
{{- end }}
{{- $sites = append $sites .site }}
{{- end }}
{{- end }}
