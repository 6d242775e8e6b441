# The thresholds are starting points. The agents' scrape job must be named bpfprof.
groups:
  - name: bpfprof-workloads
    rules:
      - alert: CgroupStarvedOfCPU
        expr: rate(bpfprof_cgroup_runqueue_seconds_total{kind="cpu_queue"}[5m]) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.cgroup }} has {{ $value | printf "%.3g" }} threads waiting for a CPU'
      - alert: CgroupHeldByCPULimit
        expr: rate(bpfprof_cgroup_runqueue_seconds_total{kind="cpu_limit"}[5m]) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'The CPU limit of {{ $labels.cgroup }} holds back {{ $value | printf "%.3g" }} threads'
      - alert: CgroupStalledOnStorageOrMemory
        expr: rate(bpfprof_cgroup_blocked_seconds_total{kind=~"disk|page_fault|memory"}[5m]) > 2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.cgroup }} has {{ $value | printf "%.3g" }} threads blocked on {{ $labels.kind }}'
      - alert: ThreadsDeadlocked
        expr: bpfprof_deadlocks > 0
        labels: {severity: critical}
        annotations:
          summary: 'Threads wait for each other for good; /why on the agent names them and their locks'
      - alert: ThreadsStallOften
        expr: rate(bpfprof_stall_seconds_total[5m]) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'Stalls ({{ $labels.kind }}) hold up {{ $value | printf "%.3g" }} threads; see /stalls on the agent'
      - alert: ThreadsHeldUpByLocks
        expr: rate(bpfprof_lock_wait_seconds_total[5m]) > 2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value | printf "%.3g" }} threads wait for locks; /why on the agent names the holders'

  - name: bpfprof-kernel
    rules:
      - alert: KernelWorkTakesMuchCPU
        expr: >
          sum without (type, name) (rate(bpfprof_kwork_seconds_total[5m])) / bpfprof_cpus > 0.2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'Interrupts, softirqs and work items take {{ $value | humanizePercentage }} of all CPU time'
      - alert: NetworkSoftirqDelayed
        expr: >
          histogram_quantile(0.99, rate(bpfprof_kwork_delay_seconds_bucket{softirq="NET_RX"}[5m]))
          > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'One run of NET_RX in a hundred starts more than 10 ms late'
      - alert: PerfEventsThrottled
        expr: increase(bpfprof_perf_throttles_total[10m]) > 0
        labels: {severity: info}
        annotations:
          summary: 'A profile is losing samples; bpfprof_perf_event_throttles_total says whose'
      - alert: HardwareCounterFault
        expr: >
          increase(bpfprof_pmu_findings_total{severity="fault"}[10m]) > 0
          or bpfprof_pmu_findings_active{severity="fault"} > 0
        labels: {severity: warning}
        annotations:
          summary: 'A hardware counter gives wrong counts ({{ $labels.kind }}); run bpfprof pmu-sched-audit'

  - name: bpfprof-agent
    rules:
      - alert: BpfprofDown
        expr: up{job="bpfprof"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'The agent does not answer'
      - alert: BpfprofCollectorFailed
        expr: bpfprof_collector_failures_total > 0
        labels: {severity: warning}
        annotations:
          summary: 'The collector {{ $labels.collector }} has stopped; the log says why'
      - alert: BpfprofCollectsNothing
        expr: bpfprof_metrics_age_seconds > 120
        labels: {severity: warning}
        annotations:
          summary: 'The agent answers, but its figures are {{ $value | humanizeDuration }} old; restart it'
      - alert: BpfprofOverItsCeiling
        expr: avg_over_time(bpfprof_overhead_ratio[5m]) > 1.5 * bpfprof_overhead_limit_ratio
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'The agent takes {{ $value | humanizePercentage }} of all CPU time; trace less'
      - alert: BpfprofOutOfRoom
        expr: rate(bpfprof_losses_total{reason=~".*_full"}[5m]) > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: '{{ $labels.collector }} keeps losing detail to {{ $labels.reason }}; the log has the remedy'
      - alert: BpfprofHistoryHasGaps
        expr: increase(bpfprof_history_writes_total{result!="written"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: 'Steps are missing from the history ({{ $labels.result }}); check the disk of --data-dir'
      - alert: BpfprofDropsProfiles
        expr: increase(bpfprof_push_profiles_total{result!="delivered"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: 'Profiles do not reach {{ $labels.receiver }} ({{ $labels.result }}); the log says why'
