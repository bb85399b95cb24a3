# Each alert is quiet before its time, and then fires for exactly what is wrong.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a node stops answering, and other jobs are ignored
    interval: 1m
    input_series:
      - {series: 'up{job="millrace",instance="n1"}', values: 1 1 0x5}
      - {series: 'up{job="millrace",instance="n2"}', values: 1x7}
      - {series: 'up{job="other",instance="n1"}', values: 0x7}
    alert_rule_test:
      - {alertname: MillraceNodeDown, eval_time: 2m}
      - alertname: MillraceNodeDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: millrace, instance: n1, severity: critical}
            exp_annotations: {summary: "n1 does not answer scrapes."}

  - name: a node stays unready, while another only restarts
    interval: 1m
    input_series:
      - {series: 'millrace_ready{job="millrace",instance="n1"}', values: 0x10}
      - {series: 'millrace_ready{job="millrace",instance="n2"}', values: 1 0 0 1x8}
    alert_rule_test:
      - {alertname: MillraceNodeNotReady, eval_time: 4m}
      - alertname: MillraceNodeNotReady
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: millrace, instance: n1, severity: warning}
            exp_annotations: {summary: "n1 takes no records; its /readyz says why."}

  - name: two nodes report the same fenced one
    interval: 1m
    input_series:
      - {series: 'millrace_cluster_nodes_fenced{job="millrace",instance="n1"}', values: 1x10}
      - {series: 'millrace_cluster_nodes_fenced{job="millrace",instance="n2"}', values: 1x10}
    alert_rule_test:
      - {alertname: MillraceNodeFenced, eval_time: 4m}
      - alertname: MillraceNodeFenced
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: millrace, severity: warning}
            exp_annotations: {summary: "1 of the nodes of millrace are out of the cluster."}

  - name: one loop of two is stuck
    interval: 1m
    input_series:
      - {series: 'millrace_loop_stuck{job="millrace",instance="n1",loop="shard-0"}', values: 0 1x5}
      - {series: 'millrace_loop_stuck{job="millrace",instance="n1",loop="control"}', values: 0x6}
    alert_rule_test:
      - {alertname: MillraceLoopStuck, eval_time: 1m}
      - alertname: MillraceLoopStuck
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: millrace, instance: n1, loop: shard-0, severity: critical}
            exp_annotations: {summary: "The loop shard-0 of n1 has stopped answering."}

  - name: one node is cut off, and later all are
    interval: 1m
    input_series:
      - {series: 'millrace_controller_known{job="millrace",instance="n1"}', values: 0x10}
      - {series: 'millrace_controller_known{job="millrace",instance="n2"}', values: 1x4 0x5}
    alert_rule_test:
      - {alertname: MillraceNoController, eval_time: 4m}
      - alertname: MillraceNoController
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: millrace, severity: critical}
            exp_annotations: {summary: "millrace has no controller."}

  - name: two voters of three are at risk, but not four of five or a lone node
    interval: 1m
    input_series:
      - {series: 'millrace_quorum_voters{job="millrace",instance="n1"}', values: 3x15}
      - {series: 'millrace_quorum_voters_in_touch{job="millrace",instance="n1"}', values: 2x15}
      - {series: 'millrace_quorum_voters{job="millrace-5",instance="n1"}', values: 5x15}
      - {series: 'millrace_quorum_voters_in_touch{job="millrace-5",instance="n1"}', values: 4x15}
      - {series: 'millrace_quorum_voters{job="millrace-1",instance="n1"}', values: 1x15}
      - {series: 'millrace_quorum_voters_in_touch{job="millrace-1",instance="n1"}', values: 1x15}
    alert_rule_test:
      - {alertname: MillraceQuorumAtRisk, eval_time: 9m}
      - alertname: MillraceQuorumAtRisk
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: millrace, instance: n1, severity: warning}
            exp_annotations: {summary: "millrace would lose its controller with one more voter."}

  - name: offline partitions are counted once
    interval: 1m
    input_series:
      - {series: 'millrace_cluster_partitions_offline{job="millrace",instance="n1"}', values: 0 4x5}
      - {series: 'millrace_cluster_partitions_offline{job="millrace",instance="n2"}', values: 0 4x5}
    alert_rule_test:
      - {alertname: MillracePartitionsOffline, eval_time: 1m}
      - alertname: MillracePartitionsOffline
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: millrace, severity: critical}
            exp_annotations: {summary: "4 partitions of millrace have no leader."}

  - name: the leaders' counts add up
    interval: 1m
    input_series:
      - {series: 'millrace_partitions_under_min_isr{job="millrace",instance="n1"}', values: 0 2x5}
      - {series: 'millrace_partitions_under_min_isr{job="millrace",instance="n2"}', values: 0 3x5}
    alert_rule_test:
      - {alertname: MillraceUnderMinISR, eval_time: 1m}
      - alertname: MillraceUnderMinISR
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: millrace, severity: critical}
            exp_annotations: {summary: "5 partitions of millrace have too few in-sync replicas to commit."}

  - name: replicas stay behind for longer than a restart takes
    interval: 1m
    input_series:
      - {series: 'millrace_partitions_under_replicated{job="millrace",instance="n1"}', values: 2x15}
      - {series: 'millrace_partitions_under_replicated{job="millrace",instance="n2"}', values: 3x15}
    alert_rule_test:
      - {alertname: MillraceUnderReplicated, eval_time: 9m}
      - alertname: MillraceUnderReplicated
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: millrace, severity: warning}
            exp_annotations: {summary: "5 partitions of millrace have a replica out of sync."}

  - name: the ISR keeps shrinking in one cluster, and shrinks once in another
    interval: 1m
    input_series:
      - {series: 'millrace_isr_shrinks_total{job="millrace",instance="n1"}', values: 0+1x40}
      - {series: 'millrace_isr_shrinks_total{job="millrace-b",instance="n1"}', values: 0 500x39}
    alert_rule_test:
      - {alertname: MillraceISRFlapping, eval_time: 20m}
      - alertname: MillraceISRFlapping
        eval_time: 35m
        exp_alerts:
          - exp_labels: {job: millrace, severity: warning}
            exp_annotations: {summary: "Replicas of millrace keep falling out of sync."}

  - name: lost replicas are not rebuilt
    interval: 1m
    input_series:
      - {series: 'millrace_replicas_lost{job="millrace",instance="n1"}', values: 2x20}
      - {series: 'millrace_replicas_lost{job="millrace",instance="n2"}', values: 2x5 0x14}
    alert_rule_test:
      - {alertname: MillraceReplicasLost, eval_time: 14m}
      - alertname: MillraceReplicasLost
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: millrace, instance: n1, severity: warning}
            exp_annotations: {summary: "2 replicas on n1 are missing or damaged."}

  - name: one disk of two fails
    interval: 1m
    input_series:
      - {series: 'millrace_disk_failed{job="millrace",instance="n1",dir="/a"}', values: 0 0 1x3}
      - {series: 'millrace_disk_failed{job="millrace",instance="n1",dir="/b"}', values: 0x5}
    alert_rule_test:
      - {alertname: MillraceDiskFailed, eval_time: 1m}
      - alertname: MillraceDiskFailed
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: millrace, instance: n1, dir: /a, severity: critical}
            exp_annotations: {summary: "/a on n1 is offline."}

  - name: one disk of two is full
    interval: 1m
    input_series:
      - {series: 'millrace_disk_full{job="millrace",instance="n1",dir="/a"}', values: 0 1x5}
      - {series: 'millrace_disk_full{job="millrace",instance="n1",dir="/b"}', values: 0x6}
    alert_rule_test:
      - {alertname: MillraceDiskFull, eval_time: 1m}
      - alertname: MillraceDiskFull
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: millrace, instance: n1, dir: /a, severity: critical}
            exp_annotations: {summary: "/a on n1 is full, and refuses writes."}

  - name: one disk is low, one is filling fast, one is steady and one has failed
    interval: 1m
    input_series:
      - {series: 'millrace_disk_free_bytes{job="millrace",instance="n1",dir="/a"}', values: 50x30}
      - {series: 'millrace_disk_free_bytes{job="millrace",instance="n1",dir="/b"}', values: 390-2x30}
      - {series: 'millrace_disk_free_bytes{job="millrace",instance="n1",dir="/c"}', values: 300x30}
      - {series: 'millrace_disk_free_bytes{job="millrace",instance="n1",dir="/d"}', values: 0x30}
      - {series: 'millrace_disk_size_bytes{job="millrace",instance="n1",dir="/a"}', values: 1000x30}
      - {series: 'millrace_disk_size_bytes{job="millrace",instance="n1",dir="/b"}', values: 1000x30}
      - {series: 'millrace_disk_size_bytes{job="millrace",instance="n1",dir="/c"}', values: 1000x30}
      - {series: 'millrace_disk_size_bytes{job="millrace",instance="n1",dir="/d"}', values: 0x30}
    alert_rule_test:
      - {alertname: MillraceDiskFilling, eval_time: 14m}
      - alertname: MillraceDiskFilling
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: millrace, instance: n1, dir: /a, severity: warning}
            exp_annotations: {summary: "/a on n1 is nearly full, or will be within six hours."}
          - exp_labels: {job: millrace, instance: n1, dir: /b, severity: warning}
            exp_annotations: {summary: "/b on n1 is nearly full, or will be within six hours."}

  - name: syncs take half a second on one node
    interval: 1m
    input_series:
      - {series: 'millrace_sync_duration_seconds_bucket{job="millrace",instance="n1",le="0.131072",dir="/a"}', values: 0x40}
      - {series: 'millrace_sync_duration_seconds_bucket{job="millrace",instance="n1",le="0.524288",dir="/a"}', values: 0+100x40}
      - {series: 'millrace_sync_duration_seconds_bucket{job="millrace",instance="n1",le="+Inf",dir="/a"}', values: 0+100x40}
      - {series: 'millrace_sync_duration_seconds_bucket{job="millrace",instance="n2",le="0.131072",dir="/a"}', values: 0+100x40}
      - {series: 'millrace_sync_duration_seconds_bucket{job="millrace",instance="n2",le="0.524288",dir="/a"}', values: 0+100x40}
      - {series: 'millrace_sync_duration_seconds_bucket{job="millrace",instance="n2",le="+Inf",dir="/a"}', values: 0+100x40}
    alert_rule_test:
      - {alertname: MillraceDiskSlow, eval_time: 9m}
      - alertname: MillraceDiskSlow
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: millrace, instance: n1, dir: /a, severity: warning}
            exp_annotations: {summary: "Syncs of /a on n1 are slow."}

  - name: damage is found
    interval: 1m
    input_series:
      - {series: 'millrace_scrub_damage_found_total{job="millrace",instance="n1",dir="/a"}', values: 0x4 1x5}
      - {series: 'millrace_scrub_damage_found_total{job="millrace",instance="n1",dir="/b"}', values: 3x10}
    alert_rule_test:
      - {alertname: MillraceDamageFound, eval_time: 4m}
      - alertname: MillraceDamageFound
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: millrace, instance: n1, dir: /a, severity: warning}
            exp_annotations: {summary: "The scrubber has found damage in /a on n1."}

  - name: damage stays on one disk, and is repaired on another
    interval: 1m
    input_series:
      - {series: 'millrace_scrub_damaged_logs{job="millrace",instance="n1",dir="/a"}', values: 2x20}
      - {series: 'millrace_scrub_damaged_logs{job="millrace",instance="n1",dir="/b"}', values: 1x3 0x16}
    alert_rule_test:
      - {alertname: MillraceDamageUnrepaired, eval_time: 14m}
      - alertname: MillraceDamageUnrepaired
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: millrace, instance: n1, dir: /a, severity: critical}
            exp_annotations: {summary: "2 logs in /a on n1 have damage that is not repaired."}

  - name: produces take two seconds on one node
    interval: 1m
    input_series:
      - {series: 'millrace_produce_duration_seconds_bucket{job="millrace",instance="n1",le="0.524288"}', values: 0x40}
      - {series: 'millrace_produce_duration_seconds_bucket{job="millrace",instance="n1",le="2.097152"}', values: 0+100x40}
      - {series: 'millrace_produce_duration_seconds_bucket{job="millrace",instance="n1",le="+Inf"}', values: 0+100x40}
      - {series: 'millrace_produce_duration_seconds_bucket{job="millrace",instance="n2",le="0.524288"}', values: 0+100x40}
      - {series: 'millrace_produce_duration_seconds_bucket{job="millrace",instance="n2",le="2.097152"}', values: 0+100x40}
      - {series: 'millrace_produce_duration_seconds_bucket{job="millrace",instance="n2",le="+Inf"}', values: 0+100x40}
    alert_rule_test:
      - {alertname: MillraceProduceSlow, eval_time: 9m}
      - alertname: MillraceProduceSlow
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: millrace, instance: n1, severity: warning}
            exp_annotations: {summary: "Producers wait over a second for n1."}

  - name: two errors together pass the threshold
    interval: 1m
    input_series:
      - {series: 'millrace_requests_total{job="millrace",instance="n1",api="Produce"}', values: 0+100x20}
      - {series: 'millrace_request_errors_total{job="millrace",instance="n1",api="Produce",error="KAFKA_STORAGE_ERROR"}', values: 0+3x20}
      - {series: 'millrace_request_errors_total{job="millrace",instance="n1",api="Produce",error="NOT_ENOUGH_REPLICAS"}', values: 0+3x20}
      - {series: 'millrace_requests_total{job="millrace",instance="n2",api="Produce"}', values: 0+100x20}
      - {series: 'millrace_request_errors_total{job="millrace",instance="n2",api="Fetch",error="OFFSET_OUT_OF_RANGE"}', values: 0+50x20}
    alert_rule_test:
      - {alertname: MillraceProduceErrors, eval_time: 9m}
      - alertname: MillraceProduceErrors
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: millrace, instance: n1, severity: warning}
            exp_annotations: {summary: "n1 refuses over 5% of Produce requests."}

  - name: one group falls behind, one catches up and one is only a little behind
    interval: 1m
    input_series:
      - {series: 'millrace_group_lag_records{job="millrace",instance="n1",group="billing",topic="orders"}', values: 20000+100x30}
      - {series: 'millrace_group_lag_records{job="millrace",instance="n1",group="audit",topic="orders"}', values: 90000-100x30}
      - {series: 'millrace_group_lag_records{job="millrace",instance="n1",group="mail",topic="orders"}', values: 0+10x30}
    alert_rule_test:
      - {alertname: MillraceConsumerLagGrowing, eval_time: 24m}
      - alertname: MillraceConsumerLagGrowing
        eval_time: 26m
        exp_alerts:
          - exp_labels: {job: millrace, group: billing, topic: orders, severity: warning}
            exp_annotations: {summary: "The group billing is falling behind in orders."}

  - name: memory stays taken on one node
    interval: 1m
    input_series:
      - {series: 'millrace_request_memory_bytes{job="millrace",instance="n1"}', values: 95x15}
      - {series: 'millrace_request_memory_limit_bytes{job="millrace",instance="n1"}', values: 100x15}
      - {series: 'millrace_request_memory_bytes{job="millrace",instance="n2"}', values: 50x15}
      - {series: 'millrace_request_memory_limit_bytes{job="millrace",instance="n2"}', values: 100x15}
      - {series: 'millrace_connections_awaiting_memory{job="millrace",instance="n2"}', values: 0x15}
    alert_rule_test:
      - {alertname: MillraceMemoryExhausted, eval_time: 9m}
      - alertname: MillraceMemoryExhausted
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: millrace, instance: n1, severity: warning}
            exp_annotations: {summary: "n1 keeps clients waiting for memory."}

  - name: connections pile up
    interval: 1m
    input_series:
      - {series: 'millrace_connections{job="millrace",instance="n1"}', values: 80+2x15}
      - {series: 'millrace_connections_limit{job="millrace",instance="n1"}', values: 100x15}
    alert_rule_test:
      - {alertname: MillraceConnectionsNearLimit, eval_time: 8m}
      - alertname: MillraceConnectionsNearLimit
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: millrace, instance: n1, severity: warning}
            exp_annotations: {summary: "n1 is near its limit of connections."}

  - name: a client keeps trying a wrong password
    interval: 1m
    input_series:
      - {series: 'millrace_login_failures_total{job="millrace",instance="n1"}', values: 0+30x20}
      - {series: 'millrace_login_failures_total{job="millrace",instance="n2"}', values: 0 3x19}
    alert_rule_test:
      - {alertname: MillraceLoginsFailing, eval_time: 14m}
      - alertname: MillraceLoginsFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: millrace, instance: n1, severity: warning}
            exp_annotations: {summary: "Logins keep failing at n1."}

  - name: a certificate enters its last two weeks
    interval: 1m
    input_series:
      - {series: 'millrace_certificate_expiry_timestamp_seconds{job="millrace",instance="n1",use="clients"}', values: 1209900x10}
    alert_rule_test:
      - {alertname: MillraceCertificateExpiring, eval_time: 4m}
      - alertname: MillraceCertificateExpiring
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: millrace, instance: n1, use: clients, severity: warning}
            exp_annotations: {summary: "The certificate of n1 for clients expires within two weeks."}
