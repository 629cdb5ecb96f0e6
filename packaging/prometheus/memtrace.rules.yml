# Alerts on the metrics of `memtrace snapshot --textfile`. They assume a snapshot every 15 minutes
# or more often; for rarer ones, lengthen the 6h windows and the age in MemtraceSnapshotStale.
groups:
  - name: memtrace
    rules:
      # Only while the same processes run: a restart, or a worker more or less, is no trend.
      - record: service:memtrace_service_pss_bytes:deriv6h
        expr: |
          deriv(memtrace_service_pss_bytes[6h])
          and memtrace_service_pss_bytes offset 1h
          and time() - memtrace_service_start_time_seconds > 6 * 3600
          and changes(memtrace_service_processes[6h]) == 0

      - alert: MemtraceServiceGrowing
        # The last term lets an alert end when the growth does, and not six hours later.
        expr: |
          service:memtrace_service_pss_bytes:deriv6h * 3600 > 10 * 2^20
          and service:memtrace_service_pss_bytes:deriv6h * 3600 > 0.005 * memtrace_service_pss_bytes
          and deriv(memtrace_service_rss_bytes[1h]) > 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.executable }} on {{ $labels.host }} keeps growing"
          description: >-
            It has gained {{ $value | humanize1024 }}B an hour over six hours. `memtrace report` on
            the folder of snapshots shows the call paths.

      # What counts against a limit is the cgroup's own, so restarts within it need no guard.
      - alert: MemtraceLimitApproaching
        expr: |
          (memtrace_service_limit_bytes - memtrace_service_limit_used_bytes)
            / (deriv(memtrace_service_limit_used_bytes[1h]) > 0) < 4 * 3600
          and memtrace_service_limit_used_bytes > memtrace_service_limit_bytes / 2
        for: 30m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.executable }} on {{ $labels.host }} is heading for its memory limit"
          description: >-
            At the last hour's rate its cgroup reaches the limit in
            {{ $value | humanizeDuration }}.

      - alert: MemtraceNearLimit
        expr: memtrace_service_limit_used_bytes / memtrace_service_limit_bytes > 0.9
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.executable }} on {{ $labels.host }} is close to its memory limit"
          description: "Its cgroup uses {{ $value | humanizePercentage }} of the limit."

      - alert: MemtraceSnapshotStale
        expr: time() - memtrace_snapshot_timestamp_seconds > 2 * 3600
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.host }} has stopped taking memtrace snapshots"
          description: "Its last one is {{ $value | humanizeDuration }} old."

      - alert: MemtraceCannotTrace
        expr: |
          sum without (cgroup, executable) (memtrace_service_untraced_processes)
            == (sum without (cgroup, executable) (memtrace_service_processes) > 0)
        for: 1h
        labels:
          severity: info
        annotations:
          summary: "memtrace records no call paths on {{ $labels.host }}"
          description: "Sizes are still recorded. `memtrace doctor` on that host gives the cause."
