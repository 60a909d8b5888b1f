# For any number of Cells: each alert keeps the labels of its target.
# Scrape them under the job name relay-ops, or change that name in the first two rules.
groups:
  - name: relay-ops
    rules:
      - alert: RelayOpsDown
        expr: up{job="relay-ops"} == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: '{{ $labels.instance }} does not answer, so no backup may be running.'

      - alert: RelayOpsNotScraped
        expr: absent(up{job="relay-ops"})
        for: 15m
        labels:
          severity: critical
        annotations:
          summary: 'Prometheus has no target in the job relay-ops.'

      - alert: RelayOpsUnprotected
        expr: relay_ops_protection{verdict="unprotected"} == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: '{{ or $labels.cell $labels.instance }} has no good snapshot to restore from.'

      - alert: RelayOpsAtRisk
        expr: relay_ops_protection{verdict="at_risk"} == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: '{{ or $labels.cell $labels.instance }} is at risk. "relay-ops status" says why.'

      - alert: RelayOpsJobTroubled
        expr: relay_ops_job_troubled == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: 'The job {{ $labels.task }} of {{ or $labels.cell $labels.instance }} is failing or overdue.'

      - alert: RelayOpsSnapshotDamaged
        expr: relay_ops_snapshots_damaged > 0
        labels:
          severity: warning
        annotations:
          summary: '{{ or $labels.cell $labels.instance }} has a damaged snapshot.'

      - alert: RelayOpsTimelineBehind
        expr: relay_ops_timeline_lag_seconds > 60
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: 'The timeline of {{ or $labels.cell $labels.instance }} is over a minute behind.'

      - alert: RelayOpsDiskFilling
        expr: predict_linear(relay_ops_disk_free_bytes[6h], 24 * 3600) < 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: 'At this rate the disk of {{ or $labels.cell $labels.instance }} is full within a day.'
