# promtool test rules grafana/alerts/servedby.tests.yml
rule_files: [servedby.rules.yml]
evaluation_interval: 1m
tests:
  - name: an incident fires the alert of its own kind, until it resolves
    interval: 1m
    input_series:
      - series: servedby_incidents_open{host="h",model="m",account="a",kind="model_mismatch",cause="upstream",severity="critical"}
        values: 1 stale
      - series: servedby_incidents_open{host="h",model="m",account="a",kind="fingerprint_changed",cause="upstream",severity="warning"}
        values: _ 1 stale
      - series: servedby_incidents_open{host="h",model="m",account="a",kind="canary_regression",cause="upstream",severity="warning"}
        values: _ _ 1 stale
    alert_rule_test:
      - alertname: ServedbyModelMismatch
        eval_time: 0m
        exp_alerts:
          - exp_labels: {host: h, model: m, account: a, severity: critical}
            exp_annotations:
              summary: h answers requests for m with another model.
              runbook: docs/runbook.md#servedbymodelmismatch
      - {alertname: ServedbyModelMismatch, eval_time: 1m, exp_alerts: []}
      - alertname: ServedbyFingerprintChanged
        eval_time: 1m
        exp_alerts:
          - exp_labels: {host: h, model: m, account: a, severity: warning}
            exp_annotations:
              summary: The model behind m at h has changed.
              runbook: docs/runbook.md#servedbyfingerprintchanged
      - {alertname: ServedbyFingerprintChanged, eval_time: 2m, exp_alerts: []}
      - alertname: ServedbyCanaryRegression
        eval_time: 2m
        exp_alerts:
          - exp_labels: {host: h, model: m, account: a, severity: warning}
            exp_annotations:
              summary: m at h answers the canaries worse than before.
              runbook: docs/runbook.md#servedbycanaryregression
      - {alertname: ServedbyCanaryRegression, eval_time: 0m, exp_alerts: []}

  - name: a fault in traffic fires, and the client's own change does not
    interval: 1m
    input_series:
      - series: servedby_incidents_open{host="h",model="m",account="a",kind="request_changed",cause="client",severity="warning"}
        values: 1 1
      - series: servedby_incidents_open{host="h",model="m",account="a",kind="cache_collapse",cause="upstream",severity="warning"}
        values: _ 1
    alert_rule_test:
      - {alertname: ServedbyUpstreamFault, eval_time: 0m, exp_alerts: []}
      - alertname: ServedbyUpstreamFault
        eval_time: 1m
        exp_alerts:
          - exp_labels: {host: h, model: m, account: a, kind: cache_collapse, severity: warning}
            exp_annotations:
              summary: m at h shows cache_collapse.
              runbook: docs/runbook.md#servedbyupstreamfault

  - name: a restart is quiet, an outage is not
    interval: 1m
    input_series:
      - series: up{job="servedby",instance="i"}
        values: 1 0 1 0 0 0
    alert_rule_test:
      - {alertname: ServedbyDown, eval_time: 1m, exp_alerts: []}
      - alertname: ServedbyDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: servedby, instance: i, severity: critical}
            exp_annotations:
              summary: servedby at i does not answer.
              runbook: docs/runbook.md#servedbydown

  - name: lasting drops fire; one drop, or tunnelled gRPC, does not
    interval: 1m
    input_series:
      - series: servedby_unobserved_total{instance="i",reason="queue_full"}
        values: 0 1x19 2+5x20
      - series: servedby_unobserved_total{instance="i",reason="http2_only"}
        values: 0+9x40
    alert_rule_test:
      - {alertname: ServedbyBlind, eval_time: 15m, exp_alerts: []}
      - alertname: ServedbyBlind
        eval_time: 35m
        exp_alerts:
          - exp_labels: {instance: i, severity: warning}
            exp_annotations:
              summary: servedby at i passes traffic, but cannot analyse all of it.
              runbook: docs/runbook.md#servedbyblind

  - name: invalid rounds fire only where no round is usable
    interval: 1m
    input_series:
      - series: servedby_probe_rounds_total{host="h",model="m",probe="words",outcome="invalid"}
        values: 0+1x90
      - series: servedby_probe_rounds_total{host="h",model="fine",probe="numbers",outcome="invalid"}
        values: 0+1x90
      - series: servedby_probe_rounds_total{host="h",model="fine",probe="words",outcome="match"}
        values: 0+1x90
    alert_rule_test:
      - {alertname: ServedbyProbesFailing, eval_time: 30m, exp_alerts: []}
      - alertname: ServedbyProbesFailing
        eval_time: 80m
        exp_alerts:
          - exp_labels: {host: h, model: m, severity: warning}
            exp_annotations:
              summary: Probes of m at h get no usable answers.
              runbook: docs/runbook.md#servedbyprobesfailing

  - name: a round stopped by the budget fires
    interval: 1m
    input_series:
      - series: servedby_probe_budget_stops_total{instance="i"}
        values: 0 0 0 1
    alert_rule_test:
      - {alertname: ServedbyProbeBudgetSpent, eval_time: 2m, exp_alerts: []}
      - alertname: ServedbyProbeBudgetSpent
        eval_time: 3m
        exp_alerts:
          - exp_labels: {instance: i, severity: info}
            exp_annotations:
              summary: servedby at i has spent a probe budget for today.
              runbook: docs/runbook.md#servedbyprobebudgetspent
