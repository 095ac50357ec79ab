# Prometheus rules. docs/operations.md has a section for each alert, under its name.
groups:
  - name: nodule-cds
    rules:
      - alert: NoduleCdsDown
        expr: absent(nodule_cds_ledger_up)
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No Nodule CDS process answers Prometheus. Clinicians may be getting no cards.
      - alert: NoduleCdsLedgerDown
        expr: nodule_cds_ledger_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot use its ledger, and refuses every hook call."
      - alert: NoduleCdsCallsFailing
        expr: |
          sum by (site) (rate(nodule_cds_requests_total{route=~"/cds-services/.+", status=~"400|403|5.."}[10m]))
            / sum by (site) (rate(nodule_cds_requests_total{route=~"/cds-services/.+"}[10m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 5% of the hook calls of site {{ $labels.site }} fail.
      - alert: NoduleCdsCallersRefused
        expr: |
          sum(rate(nodule_cds_requests_total{route=~"/cds-services/.+", status="401"}[10m]))
            / sum(rate(nodule_cds_requests_total{route=~"/cds-services/.+"}[10m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of hook calls have a JWT that is not accepted.
      - alert: NoduleCdsKeysUnreadable
        expr: sum by (site) (increase(nodule_cds_key_failures_total[15m])) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: Keys cannot be loaded. The last good ones are in use, for up to a day.
      - alert: NoduleCdsSlow
        expr: |
          histogram_quantile(0.95, sum by (site, le) (
            rate(nodule_cds_request_seconds_bucket{route=~"/cds-services/[^/]+"}[10m]))) > 0.3
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of the hook calls of site {{ $labels.site }} take more than 300 ms.
      - alert: NoduleCdsShedding
        expr: |
          sum by (site, limit) (rate(nodule_cds_shed_total{site!="", limit!="findings"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Calls of site {{ $labels.site }} are refused at the limit "{{ $labels.limit }}".
      - alert: NoduleCdsChartTooLarge
        expr: sum by (site) (increase(nodule_cds_shed_total{limit="findings"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: A patient of site {{ $labels.site }} has too many findings, and gets no advice.
      - alert: NoduleCdsEhrFailing
        expr: |
          sum by (site) (rate(nodule_cds_ehr_requests_total{outcome=~"denied|failed|late"}[10m]))
            / sum by (site) (rate(nodule_cds_ehr_requests_total[10m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of our requests to the EHR of site {{ $labels.site }} fail or are late.
      - alert: NoduleCdsChartsIncomplete
        expr: |
          sum by (site) (rate(nodule_cds_charts_total{read="incomplete"}[30m]))
            / sum by (site) (rate(nodule_cds_charts_total[30m])) > 0.1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Over 10% of the charts of site {{ $labels.site }} are read only in part.
      - alert: NoduleCdsOutboxOld
        expr: max by (site) (nodule_cds_outbox_oldest_seconds) > 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The EHR of site {{ $labels.site }} has been owed a write for over an hour.
      - alert: NoduleCdsDeadLetters
        expr: max by (site) (nodule_cds_outbox_patients{state="dead"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Write-back has given up on {{ $value }} patients of site {{ $labels.site }}.
      - alert: NoduleCdsReportsUnread
        expr: |
          sum by (site) (increase(nodule_cds_unread_reports_total[1d]))
            / sum by (site) (increase(nodule_cds_charts_total[1d])) > 0.02
        for: 1h
        labels: {severity: info}
        annotations:
          summary: Site {{ $labels.site }} sends radiology reports that cannot be read.
      - alert: NoduleCdsCodesUnmapped
        expr: |
          sum by (site) (increase(nodule_cds_unmapped_codes_total[1d]))
            / sum by (site) (increase(nodule_cds_charts_total[1d])) > 0.05
        for: 1h
        labels: {severity: info}
        annotations:
          summary: Site {{ $labels.site }} uses codes that look relevant and are in no table.
      - alert: NoduleCdsCardsOverridden
        expr: |
          sum by (site) (increase(nodule_cds_feedback_total{outcome="overridden"}[7d]))
            / sum by (site) (increase(nodule_cds_cards_total[7d])) > 0.5
          and sum by (site) (increase(nodule_cds_cards_total[7d])) > 20
        for: 1h
        labels: {severity: info}
        annotations:
          summary: Clinicians at site {{ $labels.site }} override more than half of the cards.
      - alert: NoduleCdsLogLost
        expr: increase(nodule_cds_log_lines_dropped_total[10m]) > 0
        labels: {severity: info}
        annotations:
          summary: Nothing reads the log of {{ $labels.instance }}, so lines are dropped.
