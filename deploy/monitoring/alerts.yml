# docs/alerts.md says what to do about each. To test a change: promtool test rules alerts_test.yml
groups:
  - name: millrace-nodes
    rules:
      - alert: MillraceNodeDown
        expr: up{job=~"millrace.*"} == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes."

      - alert: MillraceNodeNotReady
        expr: millrace_ready == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} takes no records; its /readyz says why."

      - alert: MillraceNodeFenced
        expr: max by (job) (millrace_cluster_nodes_fenced) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} of the nodes of {{ $labels.job }} are out of the cluster."

      - alert: MillraceLoopStuck
        expr: millrace_loop_stuck == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The loop {{ $labels.loop }} of {{ $labels.instance }} has stopped answering."

      - alert: MillraceNoController
        expr: max by (job) (millrace_controller_known) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} has no controller."

      - alert: MillraceQuorumAtRisk
        expr: |-
          millrace_quorum_voters_in_touch < millrace_quorum_voters
          and millrace_quorum_voters_in_touch - 1 <= millrace_quorum_voters / 2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} would lose its controller with one more voter."

  - name: millrace-replication
    rules:
      - alert: MillracePartitionsOffline
        expr: max by (job) (millrace_cluster_partitions_offline) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} partitions of {{ $labels.job }} have no leader."

      - alert: MillraceUnderMinISR
        expr: sum by (job) (millrace_partitions_under_min_isr) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} partitions of {{ $labels.job }} have too few in-sync replicas to commit."

      - alert: MillraceUnderReplicated
        expr: sum by (job) (millrace_partitions_under_replicated) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} partitions of {{ $labels.job }} have a replica out of sync."

      - alert: MillraceISRFlapping
        expr: sum by (job) (rate(millrace_isr_shrinks_total[5m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Replicas of {{ $labels.job }} keep falling out of sync."

      - alert: MillraceReplicasLost
        expr: millrace_replicas_lost > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} replicas on {{ $labels.instance }} are missing or damaged."

  - name: millrace-disks
    rules:
      - alert: MillraceDiskFailed
        expr: millrace_disk_failed == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.dir }} on {{ $labels.instance }} is offline."

      - alert: MillraceDiskFull
        expr: millrace_disk_full == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.dir }} on {{ $labels.instance }} is full, and refuses writes."

      - alert: MillraceDiskFilling
        expr: |-
          millrace_disk_free_bytes / millrace_disk_size_bytes < 0.1
          or (millrace_disk_free_bytes / millrace_disk_size_bytes < 0.4
            and predict_linear(millrace_disk_free_bytes[1h], 6 * 3600) < 0)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.dir }} on {{ $labels.instance }} is nearly full, or will be within six hours."

      - alert: MillraceDiskSlow
        expr: histogram_quantile(0.99, rate(millrace_sync_duration_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Syncs of {{ $labels.dir }} on {{ $labels.instance }} are slow."

      - alert: MillraceDamageFound
        expr: increase(millrace_scrub_damage_found_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The scrubber has found damage in {{ $labels.dir }} on {{ $labels.instance }}."

      - alert: MillraceDamageUnrepaired
        expr: millrace_scrub_damaged_logs > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} logs in {{ $labels.dir }} on {{ $labels.instance }} have damage that is not repaired."

  - name: millrace-clients
    rules:
      - alert: MillraceProduceSlow
        expr: histogram_quantile(0.99, rate(millrace_produce_duration_seconds_bucket[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Producers wait over a second for {{ $labels.instance }}."

      - alert: MillraceProduceErrors
        expr: |-
          sum by (job, instance) (rate(millrace_request_errors_total{api="Produce"}[5m]))
          / sum by (job, instance) (rate(millrace_requests_total{api="Produce"}[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refuses over 5% of Produce requests."

      - alert: MillraceConsumerLagGrowing
        expr: |-
          max by (job, group, topic) (millrace_group_lag_records) > 10000
          and max by (job, group, topic) (millrace_group_lag_records)
            > max by (job, group, topic) (millrace_group_lag_records offset 10m)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The group {{ $labels.group }} is falling behind in {{ $labels.topic }}."

      - alert: MillraceMemoryExhausted
        expr: |-
          millrace_request_memory_bytes / millrace_request_memory_limit_bytes > 0.9
          or millrace_connections_awaiting_memory > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps clients waiting for memory."

      - alert: MillraceConnectionsNearLimit
        expr: millrace_connections / millrace_connections_limit > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is near its limit of connections."

      - alert: MillraceLoginsFailing
        expr: rate(millrace_login_failures_total[5m]) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Logins keep failing at {{ $labels.instance }}."

      - alert: MillraceCertificateExpiring
        expr: millrace_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.instance }} for {{ $labels.use }} expires within two weeks."
