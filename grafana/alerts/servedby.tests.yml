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

  - name: each app that is hit has an alert, and a change of its prompts has none
    interval: 1m
    input_series:
      - series: servedby_app_incidents_open{host="h",model="m",account="a",kind="output_drift",cause="upstream",severity="warning",app="billing"}
        values: 1 stale
      - series: servedby_app_incidents_open{host="h",model="m",account="a",kind="input_drift",cause="input",severity="info",app="search"}
        values: 1 1
    alert_rule_test:
      - alertname: ServedbyAppAffected
        eval_time: 0m
        exp_alerts:
          - exp_labels: {host: h, model: m, app: billing, severity: warning}
            exp_annotations:
              summary: An incident of m at h has hit billing.
              runbook: docs/runbook.md#servedbyappaffected
      - {alertname: ServedbyAppAffected, eval_time: 1m, exp_alerts: []}

  - name: a fault in traffic fires, and the client's own change does not
    interval: 1m
    input_series:
      - series: servedby_incidents_open{host="h",model="m",account="a",kind="request_changed",cause="client",severity="warning"}
        values: 1 1
      - series: servedby_incidents_open{host="h",model="m",account="a",kind="cache_collapse",cause="upstream",severity="warning"}
        values: _ 1
      - series: servedby_incidents_open{host="h",model="m",account="a",kind="tier_changed",cause="upstream",severity="warning"}
        values: _ 1
    alert_rule_test:
      - {alertname: ServedbyBillingFault, eval_time: 0m, exp_alerts: []}
      - alertname: ServedbyBillingFault
        eval_time: 1m
        exp_alerts:
          - exp_labels: {host: h, model: m, account: a, kind: cache_collapse, severity: warning}
            exp_annotations:
              summary: "m at h costs more than it should: cache_collapse."
              runbook: docs/runbook.md#servedbybillingfault
      - {alertname: ServedbyUpstreamFault, eval_time: 0m, exp_alerts: []}
      - alertname: ServedbyUpstreamFault
        eval_time: 1m
        exp_alerts:
          - exp_labels: {host: h, model: m, account: a, kind: tier_changed, severity: warning}
            exp_annotations:
              summary: m at h shows tier_changed.
              runbook: docs/runbook.md#servedbyupstreamfault

  - name: worse scores fire an alert that does not blame the upstream
    interval: 1m
    input_series:
      - series: servedby_incidents_open{host="h",model="m",account="a",kind="score_drop",cause="unknown",severity="warning"}
        values: 1 stale
    alert_rule_test:
      - alertname: ServedbyScoreDrop
        eval_time: 0m
        exp_alerts:
          - exp_labels: {host: h, model: m, account: a, severity: warning}
            exp_annotations:
              summary: Your own scores for m at h have got worse.
              runbook: docs/runbook.md#servedbyscoredrop
      - {alertname: ServedbyUpstreamFault, eval_time: 0m, exp_alerts: []}
      - {alertname: ServedbyScoreDrop, eval_time: 1m, exp_alerts: []}

  - name: an outage of ours does not resolve a page, and a recovery does
    interval: 1m
    input_series:
      - series: servedby_incidents_open{host="h",model="m",account="a",kind="model_mismatch",cause="upstream",severity="critical"}
        values: 1 stale
      - series: up{job="servedby",instance="i"}
        values: 1 0x8 1
    alert_rule_test:
      - alertname: ServedbyModelChanged
        eval_time: 9m
        exp_alerts:
          - exp_labels: {host: h, model: m, severity: critical}
            exp_annotations:
              summary: m at h is no longer the model that it was.
              runbook: docs/runbook.md#servedbymodelchanged
      - {alertname: ServedbyModelChanged, eval_time: 10m, exp_alerts: []}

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

  - name: probes are stale after three days without a usable round, while the target is probed
    interval: 1m
    input_series:
      - series: servedby_target_probed{host="h",model="m",account="a"}
        values: 1x90
      - series: servedby_probe_last_success_timestamp_seconds{host="h",model="m",probe="words"}
        values: -300000+0x90
      - series: servedby_target_probed{host="h",model="fine",account="a"}
        values: 1x90
      - series: servedby_probe_last_success_timestamp_seconds{host="h",model="fine",probe="words"}
        values: 0x90
      - series: servedby_probe_last_success_timestamp_seconds{host="h",model="retired",probe="words"}
        values: -300000+0x90
    alert_rule_test:
      - {alertname: ServedbyProbesStale, eval_time: 30m, exp_alerts: []}
      - alertname: ServedbyProbesStale
        eval_time: 80m
        exp_alerts:
          - exp_labels: {host: h, model: m, severity: warning}
            exp_annotations:
              summary: Probes of m at h get no usable answers.
              runbook: docs/runbook.md#servedbyprobesstale

  - name: a notification that is retried for a moment is quiet
    interval: 1m
    input_series:
      - series: servedby_outbox_oldest_seconds{instance="i"}
        values: 0+60x40
    alert_rule_test:
      - {alertname: ServedbyNotificationsStuck, eval_time: 10m, exp_alerts: []}
      - alertname: ServedbyNotificationsStuck
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: servedby has been unable to send a notification for half an hour.
              runbook: docs/runbook.md#servedbynotificationsstuck

  - name: drift warns, and becomes one confirmed change on any number of accounts and replicas
    interval: 1m
    input_series:
      - series: servedby_incidents_open{host="h",model="m",account="a",kind="output_drift",cause="upstream",severity="warning"}
        values: 1 stale
      - series: servedby_incidents_open{host="h",model="m",account="a",kind="input_drift",cause="input",severity="info"}
        values: 1 1
      - series: servedby_incidents_open{instance="i",host="h",model="m",account="a",kind="fingerprint_changed",cause="upstream",severity="critical"}
        values: _ 1
      - series: servedby_incidents_open{instance="j",host="h",model="m",account="b",kind="model_mismatch",cause="upstream",severity="critical"}
        values: _ 1
    alert_rule_test:
      - alertname: ServedbyOutputDrift
        eval_time: 0m
        exp_alerts:
          - exp_labels: {host: h, model: m, account: a, severity: warning}
            exp_annotations:
              summary: m at h answers like prompts in another way.
              runbook: docs/runbook.md#servedbyoutputdrift
      - {alertname: ServedbyOutputDrift, eval_time: 1m, exp_alerts: []}
      - {alertname: ServedbyModelChanged, eval_time: 0m, exp_alerts: []}
      - alertname: ServedbyModelChanged
        eval_time: 1m
        exp_alerts:
          - exp_labels: {host: h, model: m, severity: critical}
            exp_annotations:
              summary: m at h is no longer the model that it was.
              runbook: docs/runbook.md#servedbymodelchanged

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
