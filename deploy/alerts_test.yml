# promtool test rules alerts_test.yml. Each rule gets a series that trips it, and one that does not.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - {series: 'bpfprof_cgroup_runqueue_seconds_total{kind="cpu_queue",cgroup="/busy"}', values: 0+120x30}
      - {series: 'bpfprof_cgroup_runqueue_seconds_total{kind="cpu_queue",cgroup="/calm"}', values: 0+30x30}
      - {series: 'bpfprof_cgroup_runqueue_seconds_total{kind="cpu_limit",cgroup="/capped"}', values: 0+30x30}
      - {series: 'bpfprof_cgroup_runqueue_seconds_total{kind="cpu_limit",cgroup="/calm"}', values: 0+6x30}
      - {series: 'bpfprof_cgroup_blocked_seconds_total{kind="disk",cgroup="/db"}', values: 0+180x30}
      - {series: 'bpfprof_cgroup_blocked_seconds_total{kind="poll",cgroup="/db"}', values: 0+6000x30}
    alert_rule_test:
      - {eval_time: 5m, alertname: CgroupStarvedOfCPU, exp_alerts: []}
      - eval_time: 20m
        alertname: CgroupStarvedOfCPU
        exp_alerts:
          - exp_labels: {severity: warning, kind: cpu_queue, cgroup: /busy}
            exp_annotations: {summary: /busy has 2 threads waiting for a CPU}
      - eval_time: 20m
        alertname: CgroupHeldByCPULimit
        exp_alerts:
          - exp_labels: {severity: warning, kind: cpu_limit, cgroup: /capped}
            exp_annotations: {summary: The CPU limit of /capped holds back 0.5 threads}
      - eval_time: 20m
        alertname: CgroupStalledOnStorageOrMemory
        exp_alerts:
          - exp_labels: {severity: warning, kind: disk, cgroup: /db}
            exp_annotations: {summary: /db has 3 threads blocked on disk}

  - interval: 1m
    input_series:
      - {series: 'bpfprof_kwork_seconds_total{instance="a",type="softirq",name="NET_RX"}', values: 0+48x30}
      - {series: 'bpfprof_kwork_seconds_total{instance="a",type="irq",name="eth0"}', values: 0+12x30}
      - {series: 'bpfprof_cpus{instance="a"}', values: 4+0x30}
      - {series: 'bpfprof_kwork_seconds_total{instance="b",type="softirq",name="NET_RX"}', values: 0+60x30}
      - {series: 'bpfprof_cpus{instance="b"}', values: 64+0x30}
      - {series: 'bpfprof_kwork_delay_seconds_bucket{instance="a",softirq="NET_RX",le="0.004194304"}', values: 0+90x30}
      - {series: 'bpfprof_kwork_delay_seconds_bucket{instance="a",softirq="NET_RX",le="0.016777216"}', values: 0+100x30}
      - {series: 'bpfprof_kwork_delay_seconds_bucket{instance="a",softirq="NET_RX",le="+Inf"}', values: 0+100x30}
      - {series: 'bpfprof_kwork_delay_seconds_bucket{instance="b",softirq="NET_RX",le="0.004194304"}', values: 0+100x30}
      - {series: 'bpfprof_kwork_delay_seconds_bucket{instance="b",softirq="NET_RX",le="+Inf"}', values: 0+100x30}
      - {series: 'bpfprof_perf_throttles_total{instance="a"}', values: 0+0x15 7+0x15}
      - {series: 'bpfprof_perf_throttles_total{instance="b"}', values: 7+0x30}
      - {series: 'bpfprof_pmu_findings_total{kind="stalled",severity="fault"}', values: 0+0x15 1+0x15}
      - {series: 'bpfprof_pmu_findings_total{kind="moved",severity="info"}', values: 0+5x30}
      - {series: 'bpfprof_pmu_findings_active{kind="error_state",severity="fault"}', values: 1+0x30}
    alert_rule_test:
      - eval_time: 20m
        alertname: KernelWorkTakesMuchCPU
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: 'Interrupts, softirqs and work items take 25% of all CPU time'}
      - eval_time: 20m
        alertname: NetworkSoftirqDelayed
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, softirq: NET_RX}
            exp_annotations: {summary: One run of NET_RX in a hundred starts more than 10 ms late}
      - eval_time: 20m
        alertname: PerfEventsThrottled
        exp_alerts:
          - exp_labels: {severity: info, instance: a}
            exp_annotations: {summary: A profile is losing samples; bpfprof_perf_event_throttles_total says whose}
      - eval_time: 20m
        alertname: HardwareCounterFault
        exp_alerts:
          - exp_labels: {severity: warning, kind: stalled}
            exp_annotations: {summary: A hardware counter gives wrong counts (stalled); run bpfprof pmu-sched-audit}
          - exp_labels: {severity: warning, kind: error_state}
            exp_annotations: {summary: A hardware counter gives wrong counts (error_state); run bpfprof pmu-sched-audit}

  - interval: 1m
    input_series:
      - {series: 'up{job="bpfprof",instance="a"}', values: 0+0x30}
      - {series: 'up{job="bpfprof",instance="b"}', values: 1+0x30}
      - {series: 'bpfprof_collector_failures_total{collector="kwork"}', values: 0+0x10 1+0x20}
      - {series: 'bpfprof_collector_failures_total{collector="waits"}', values: 0+0x30}
      - {series: 'bpfprof_metrics_age_seconds{instance="a"}', values: 0+60x30}
      - {series: 'bpfprof_metrics_age_seconds{instance="b"}', values: 8+0x30}
      - {series: 'bpfprof_overhead_ratio{instance="a"}', values: 0.03+0x30}
      - {series: 'bpfprof_overhead_limit_ratio{instance="a"}', values: 0.01+0x30}
      - {series: 'bpfprof_overhead_ratio{instance="b"}', values: 0.011+0x30}
      - {series: 'bpfprof_overhead_limit_ratio{instance="b"}', values: 0.01+0x30}
      - {series: 'bpfprof_losses_total{collector="waits",reason="stack_store_full"}', values: 0+9x30}
      - {series: 'bpfprof_losses_total{collector="waits",reason="waker_missed"}', values: 0+9x30}
    alert_rule_test:
      - eval_time: 20m
        alertname: BpfprofDown
        exp_alerts:
          - exp_labels: {severity: warning, job: bpfprof, instance: a}
            exp_annotations: {summary: The agent does not answer}
      - eval_time: 20m
        alertname: BpfprofCollectorFailed
        exp_alerts:
          - exp_labels: {severity: warning, collector: kwork}
            exp_annotations: {summary: The collector kwork has stopped; the log says why}
      - eval_time: 20m
        alertname: BpfprofCollectsNothing
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: 'The agent answers, but its figures are 20m 0s old; restart it'}
      - eval_time: 20m
        alertname: BpfprofOverItsCeiling
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: The agent takes 3% of all CPU time; trace less}
      - eval_time: 20m
        alertname: BpfprofOutOfRoom
        exp_alerts:
          - exp_labels: {severity: info, collector: waits, reason: stack_store_full}
            exp_annotations: {summary: waits keeps losing detail to stack_store_full; the log has the remedy}

  - interval: 1m
    input_series:
      - {series: 'bpfprof_deadlocks{instance="a"}', values: 0+0x15 1+0x15}
      - {series: 'bpfprof_deadlocks{instance="b"}', values: 0+0x30}
      - {series: 'bpfprof_stall_seconds_total{kind="wait"}', values: 0+30x30}
      - {series: 'bpfprof_stall_seconds_total{kind="busy"}', values: 0+1x30}
      - {series: 'bpfprof_lock_wait_seconds_total{instance="a"}', values: 0+180x30}
      - {series: 'bpfprof_lock_wait_seconds_total{instance="b"}', values: 0+60x30}
      - {series: 'bpfprof_history_writes_total{result="written"}', values: 0+6x30}
      - {series: 'bpfprof_history_writes_total{result="failed"}', values: 0+0x15 1+1x15}
      - {series: 'bpfprof_history_writes_total{result="behind"}', values: 3+0x30}
      - {series: 'bpfprof_push_profiles_total{receiver="otlp",result="delivered"}', values: 0+6x30}
      - {series: 'bpfprof_push_profiles_total{receiver="otlp",result="refused"}', values: 0+0x15 1+1x15}
    alert_rule_test:
      - eval_time: 20m
        alertname: ThreadsDeadlocked
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: Threads wait for each other for good; /why on the agent names them and their locks}
      - eval_time: 20m
        alertname: ThreadsStallOften
        exp_alerts:
          - exp_labels: {severity: warning, kind: wait}
            exp_annotations: {summary: Stalls (wait) hold up 0.5 threads; see /stalls on the agent}
      - eval_time: 20m
        alertname: ThreadsHeldUpByLocks
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: 3 threads wait for locks; /why on the agent names the holders}
      - eval_time: 20m
        alertname: BpfprofHistoryHasGaps
        exp_alerts:
          - exp_labels: {severity: warning, result: failed}
            exp_annotations: {summary: Steps are missing from the history (failed); check the disk of --data-dir}
      - eval_time: 20m
        alertname: BpfprofDropsProfiles
        exp_alerts:
          - exp_labels: {severity: warning, receiver: otlp, result: refused}
            exp_annotations: {summary: Profiles do not reach otlp (refused); the log says why}
