# promtool test rules memtrace.rules.test.yml
rule_files: [memtrace.rules.yml]
evaluation_interval: 5m

tests:
  - name: steady growth alerts, and neither a restart nor a large cache nor a past rise does
    interval: 5m
    input_series:
      # 5 MiB in each step is 60 MiB an hour.
      - {series: 'memtrace_service_pss_bytes{host="n1",executable="leaks"}', values: 0+5242880x120}
      - {series: 'memtrace_service_rss_bytes{host="n1",executable="leaks"}', values: 0+5242880x120}
      - {series: 'memtrace_service_processes{host="n1",executable="leaks"}', values: 1x120}
      - {series: 'memtrace_service_start_time_seconds{host="n1",executable="leaks"}', values: 0x120}
      - {series: 'memtrace_service_pss_bytes{host="n1",executable="new"}', values: 0+5242880x120}
      - {series: 'memtrace_service_rss_bytes{host="n1",executable="new"}', values: 0+5242880x120}
      - {series: 'memtrace_service_processes{host="n1",executable="new"}', values: 1x120}
      - series: 'memtrace_service_start_time_seconds{host="n1",executable="new"}'
        values: 0x59 18000x60
      - {series: 'memtrace_service_pss_bytes{host="n1",executable="big"}', values: 1e11+5242880x120}
      - {series: 'memtrace_service_rss_bytes{host="n1",executable="big"}', values: 1e11+5242880x120}
      - {series: 'memtrace_service_processes{host="n1",executable="big"}', values: 1x120}
      - {series: 'memtrace_service_start_time_seconds{host="n1",executable="big"}', values: 0x120}
      - {series: 'memtrace_service_pss_bytes{host="n1",executable="rose"}', values: 0x80 1e9x40}
      - {series: 'memtrace_service_rss_bytes{host="n1",executable="rose"}', values: 0x80 1e9x40}
      - {series: 'memtrace_service_processes{host="n1",executable="rose"}', values: 1x120}
      - {series: 'memtrace_service_start_time_seconds{host="n1",executable="rose"}', values: 0x120}
    alert_rule_test:
      - eval_time: 10h
        alertname: MemtraceServiceGrowing
        exp_alerts:
          - exp_labels: {severity: warning, host: n1, executable: leaks}
            exp_annotations:
              summary: leaks on n1 keeps growing
              description: >-
                It has gained 60MiB an hour over six hours. `memtrace report` on the folder of
                snapshots shows the call paths.

  - name: a limit alerts when it is under four hours away, and again when it is near
    interval: 5m
    input_series:
      # 120 an hour, so the limit is reached after ten hours.
      - {series: 'memtrace_service_limit_used_bytes{host="n1",executable="db"}', values: 0+10x120}
      - {series: 'memtrace_service_limit_bytes{host="n1",executable="db"}', values: 1200x120}
    alert_rule_test:
      - {eval_time: 5h30m, alertname: MemtraceLimitApproaching, exp_alerts: []}
      - {eval_time: 8h, alertname: MemtraceNearLimit, exp_alerts: []}
      - eval_time: 8h
        alertname: MemtraceLimitApproaching
        exp_alerts:
          - exp_labels: {severity: critical, host: n1, executable: db}
            exp_annotations:
              summary: db on n1 is heading for its memory limit
              description: At the last hour's rate its cgroup reaches the limit in 2h 0m 0s.
      - eval_time: 9h30m
        alertname: MemtraceNearLimit
        exp_alerts:
          - exp_labels: {severity: warning, host: n1, executable: db}
            exp_annotations:
              summary: db on n1 is close to its memory limit
              description: Its cgroup uses 95% of the limit.

  - name: a host that takes no snapshots alerts, and so does one that traces nothing
    interval: 5m
    input_series:
      - {series: 'memtrace_snapshot_timestamp_seconds{host="n1"}', values: 0x40}
      - {series: 'memtrace_snapshot_timestamp_seconds{host="n2"}', values: 0+300x40}
      - {series: 'memtrace_service_processes{host="n1",executable="db"}', values: 2x40}
      - {series: 'memtrace_service_untraced_processes{host="n1",executable="db"}', values: 1x40}
      - {series: 'memtrace_service_processes{host="n2",executable="db"}', values: 2x40}
      - {series: 'memtrace_service_untraced_processes{host="n2",executable="db"}', values: 2x40}
    alert_rule_test:
      - eval_time: 3h
        alertname: MemtraceSnapshotStale
        exp_alerts:
          - exp_labels: {severity: warning, host: n1}
            exp_annotations:
              summary: n1 has stopped taking memtrace snapshots
              description: Its last one is 3h 0m 0s old.
      - eval_time: 3h
        alertname: MemtraceCannotTrace
        exp_alerts:
          - exp_labels: {severity: info, host: n2}
            exp_annotations:
              summary: memtrace records no call paths on n2
              description: Sizes are still recorded. `memtrace doctor` on that host gives the cause.
