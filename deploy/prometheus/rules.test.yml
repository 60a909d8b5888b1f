# promtool test rules deploy/prometheus/rules.test.yml
# Cell a stays well. Cell b gets into trouble, and its alert is checked before and after it is due.
rule_files: [rules.yml]

tests:
  - name: RelayOpsDown
    interval: 1m
    input_series:
      - series: 'up{instance="a", job="relay-ops"}'
        values: 1 0 0 1x20
      - series: 'up{instance="b", job="relay-ops"}'
        values: 1 0x20
    alert_rule_test:
      - alertname: RelayOpsDown
        eval_time: 4m
      - alertname: RelayOpsDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: { instance: b, job: relay-ops, severity: critical }
            exp_annotations:
              summary: 'b does not answer, so no backup may be running.'

  - name: RelayOpsNotScraped
    interval: 1m
    input_series:
      - series: 'up{instance="a", job="relay-ops"}'
        values: 1x5 stale
    alert_rule_test:
      - alertname: RelayOpsNotScraped
        eval_time: 15m
      - alertname: RelayOpsNotScraped
        eval_time: 25m
        exp_alerts:
          - exp_labels: { job: relay-ops, severity: critical }
            exp_annotations:
              summary: 'Prometheus has no target in the job relay-ops.'

  - name: RelayOpsUnprotected
    interval: 1m
    input_series:
      - series: 'relay_ops_protection{instance="a", verdict="unprotected"}'
        values: 0x20
      - series: 'relay_ops_protection{instance="b", verdict="unprotected"}'
        values: 0 1x20
    alert_rule_test:
      - alertname: RelayOpsUnprotected
        eval_time: 4m
      - alertname: RelayOpsUnprotected
        eval_time: 7m
        exp_alerts:
          - exp_labels: { instance: b, verdict: unprotected, severity: critical }
            exp_annotations:
              summary: 'b has no good snapshot to restore from.'

  - name: RelayOpsAtRisk
    interval: 1m
    input_series:
      - series: 'relay_ops_protection{instance="a", verdict="at_risk"}'
        values: 0 1x5 0x20
      - series: 'relay_ops_protection{instance="b", verdict="at_risk"}'
        values: 0 1x20
    alert_rule_test:
      - alertname: RelayOpsAtRisk
        eval_time: 10m
      - alertname: RelayOpsAtRisk
        eval_time: 17m
        exp_alerts:
          - exp_labels: { instance: b, verdict: at_risk, severity: warning }
            exp_annotations:
              summary: 'b is at risk. "relay-ops status" says why.'

  - name: RelayOpsJobTroubled
    interval: 1m
    input_series:
      - series: 'relay_ops_job_troubled{instance="a", task="backup"}'
        values: 0x20
      - series: 'relay_ops_job_troubled{instance="b", task="backup"}'
        values: 0 1x20
    alert_rule_test:
      - alertname: RelayOpsJobTroubled
        eval_time: 10m
      - alertname: RelayOpsJobTroubled
        eval_time: 17m
        exp_alerts:
          - exp_labels: { instance: b, task: backup, severity: warning }
            exp_annotations:
              summary: 'The job backup of b is failing or overdue.'

  - name: RelayOpsSnapshotDamaged
    interval: 1m
    input_series:
      - series: 'relay_ops_snapshots_damaged{instance="a"}'
        values: 0x5
      - series: 'relay_ops_snapshots_damaged{instance="b"}'
        values: 0 0 2x3
    alert_rule_test:
      - alertname: RelayOpsSnapshotDamaged
        eval_time: 1m
      - alertname: RelayOpsSnapshotDamaged
        eval_time: 2m
        exp_alerts:
          - exp_labels: { instance: b, severity: warning }
            exp_annotations:
              summary: 'b has a damaged snapshot.'

  - name: RelayOpsTimelineBehind
    interval: 1m
    input_series:
      - series: 'relay_ops_timeline_lag_seconds{instance="a"}'
        values: 1x20
      - series: 'relay_ops_timeline_lag_seconds{instance="b"}'
        values: 0+60x20
    alert_rule_test:
      - alertname: RelayOpsTimelineBehind
        eval_time: 5m
      - alertname: RelayOpsTimelineBehind
        eval_time: 8m
        exp_alerts:
          - exp_labels: { instance: b, severity: warning }
            exp_annotations:
              summary: 'The timeline of b is over a minute behind.'

  - name: RelayOpsDiskFilling
    interval: 1m
    input_series:
      - series: 'relay_ops_disk_free_bytes{instance="a"}'
        values: 100000-10x120
      - series: 'relay_ops_disk_free_bytes{instance="b"}'
        values: 100000-500x120
    alert_rule_test:
      - alertname: RelayOpsDiskFilling
        eval_time: 30m
      - alertname: RelayOpsDiskFilling
        eval_time: 90m
        exp_alerts:
          - exp_labels: { instance: b, severity: warning }
            exp_annotations:
              summary: 'At this rate the disk of b is full within a day.'
