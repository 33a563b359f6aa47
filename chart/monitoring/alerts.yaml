# Each description says what to do. The chart leaves out the group of a component that it does not run.
groups:
  - name: drover
    rules:
      - alert: DroverTargetDown
        expr: up{job="drover"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Prometheus cannot scrape {{ $labels.pod }}."
          description: >-
            Prometheus' page of targets has the error. With 401 or 403, it lacks the token or the right: see
            docs/monitoring.md. Otherwise look at the pod, and run `drover doctor`.
      - alert: DroverRestarting
        expr: changes(process_start_time_seconds{job="drover"}[30m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pod }} has restarted {{ $value }} times in 30 minutes."
          description: >-
            Read the end of its last log, with `kubectl logs --previous`. If `kubectl describe pod` says OOMKilled,
            raise its memory in the chart's values.
      - alert: DroverApiErrors
        expr: >-
          sum by (pod) (rate(drover_api_requests_total{code=~"5..|429|401|none"}[5m]))
          / sum by (pod) (rate(drover_api_requests_total[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests of {{ $labels.pod }} fail."
          description: >-
            If other pods' fail too, check the API server and etcd. If not, check that node's network, and the pod's log.
      - alert: DroverMetricsOpen
        expr: count by (component) (drover_metrics_open == 1)
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "Any pod can read the metrics of the {{ $labels.component }}."
          description: Give every scraper a token, as docs/monitoring.md says, and then set metrics.access to token.

  - name: drover-scheduler
    rules:
      - alert: DroverSchedulerHasNoLeader
        expr: absent(drover_leader{lease="drover-scheduler"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No scheduler leads, so no pod is placed. Running jobs go on.
          description: Run `drover doctor`, and read the log of the Deployment drover-scheduler.
      - alert: DroverSchedulerBusy
        expr: sum(rate(drover_scheduler_cycle_seconds_sum[5m])) > 0.8
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The scheduler spends {{ $value | humanizePercentage }} of its time deciding."
          description: >-
            Give it a whole core in scheduler.resources. `drover queue list` shows whether one queue has a flood of jobs.
      - alert: DroverBindingsSlow
        expr: histogram_quantile(0.9, sum by (le) (rate(drover_scheduler_bind_seconds_bucket[10m]))) > 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "One placement in ten takes over {{ $value | humanizeDuration }} to be written."
          description: Check the latency of the API server and etcd, and any webhook that is called for pods/binding.
      - alert: DroverBindingsFail
        expr: sum(increase(drover_scheduler_bind_failures_total[5m])) > 3
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The API server keeps refusing the scheduler's placements.
          description: >-
            `drover list -A` shows the jobs with the reason BindFailed, and the refusal. Commonly an admission policy or
            webhook is the cause.
      - alert: DroverGangWaitsLong
        expr: max by (queue, reason) (drover_gang_longest_wait_seconds{reason!~"Delayed|Gated"}) > 24 * 3600
        labels: {severity: info}
        annotations:
          summary: "Work in the queue {{ $labels.queue }} has waited {{ $value | humanizeDuration }}: {{ $labels.reason }}."
          description: Find it with `drover list -A`. `drover why JOB` says what would let it start.
      - alert: DroverCardsFaulty
        expr: >-
          max by (model) (drover_cards{state="faulty"}) / sum by (model) (max by (model, state) (drover_cards)) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the {{ $labels.model }} cards are out of service."
          description: >-
            `drover node faults` says which, and why. So many at once suggest a common cause, such as a driver, power or
            cooling.
      - alert: DroverNodesLost
        expr: max(drover_nodes{state="lost"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Nodes that are not ready, and not drained: {{ $value }}."
          description: >-
            `kubectl get nodes` names them. Bring them back, or delete their Nodes. While more than half are silent,
            Drover replaces none of their pods.
      - alert: DroverNodesQuarantined
        expr: max(drover_nodes{state="quarantined"}) > 0
        labels: {severity: warning}
        annotations:
          summary: "Nodes that take no new pods, since jobs kept failing on them: {{ $value }}."
          description: "`drover node quarantined` gives the evidence. Mend the node, and `drover node release NODE`."
      - alert: DroverDrainOverdue
        expr: max(drover_node_drains{state="draining"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Nodes that still have work after the time of their drain: {{ $value }}."
          description: >-
            Do not begin the maintenance. `drover node drains` shows the work that is left. Commonly a disruption budget
            or a long grace period holds it.

  - name: drover-operator
    rules:
      - alert: DroverOperatorHasNoLeader
        expr: absent(drover_leader{lease="drover-operator"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No operator leads, so no job starts, restarts or ends. Running pods go on.
          description: Run `drover doctor`, and read the log of the Deployment drover-operator.
      - alert: DroverOperatorBehind
        expr: max(drover_operator_backlog) > 100
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} jobs wait for the operator to look at them."
          description: >-
            If its reconciles are slow, check the API server and any webhook that is called for pods. If it uses a whole
            core, `drover list -A` shows who floods it.
      - alert: DroverOperatorFaults
        expr: sum(increase(drover_operator_reconcile_failures_total{kind="bug"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A job meets a fault in the operator, and may be stuck. Other jobs go on.
          description: >-
            Its log has "reconcile failed", with the job and a traceback. Report that, with `drover doctor --bundle`.
      - alert: DroverJobsStalled
        expr: sum(max by (kind) (drover_jobs{state="Stalled"})) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Jobs that hold cards and make no progress: {{ $value }}."
          description: >-
            `drover list -A` shows them, and `drover get JOB` what stands still. Tell the owner, or free the cards with
            `drover suspend JOB`.
      - alert: DroverJobsDisrupted
        expr: sum by (cause) (increase(drover_job_restarts_total{cause=~"NodeLost|CardFault|Refused"}[1h])) > 10
        labels: {severity: warning}
        annotations:
          summary: "The cluster made jobs restart {{ $value | humanize }} times in an hour: {{ $labels.cause }}."
          description: >-
            `drover get JOB` names the node of each failure. Take a node that recurs out of service with `kubectl cordon`.
      - alert: DroverNotificationsLost
        expr: sum(increase(drover_notification_tries_total{outcome="abandoned"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: Notifications have been given up, so some owners have not heard of their jobs.
          description: >-
            The operator's log has "a notification is given up", with the receiver and the fault. Check that receiver's
            address in the Secret drover-receivers, and that the operator can reach it.

  - name: drover-agent
    rules:
      - alert: DroverCardFault
        expr: max by (node, card, code, level) (drover_card_faults{level=~"Drain|Fatal"}) > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "Card {{ $labels.card }} of {{ $labels.node }} is out of service: {{ $labels.code }}."
          description: >-
            No new pod gets it. `drover node faults` says what the fault means, and docs/health.md what ends it.
