# Prometheus alert rules. Each has an entry in docs/runbook.md, and tests beside this file.
# servedby has already weighed the evidence, so incident alerts fire at once and take the
# incident's own severity: `warning` until it is confirmed, then `critical`.
groups:
  - name: servedby-models
    rules:
      # While no replica can report, incidents are held: an outage must not resolve a page.
      - record: servedby:incidents_open
        expr: |
          max without (instance, job) (servedby_incidents_open)
          or servedby:incidents_open
            and on () (max(up{job="servedby"}) == 0 or max(servedby_store_up) == 0)

      - record: servedby:app_incidents_open
        expr: |
          max without (instance, job) (servedby_app_incidents_open)
          or servedby:app_incidents_open
            and on () (max(up{job="servedby"}) == 0 or max(servedby_store_up) == 0)

      - alert: ServedbyModelChanged
        expr: |
          max by (host, model, severity) (servedby:incidents_open{
            severity="critical", kind=~"model_mismatch|fingerprint_changed|canary_regression"
          })
        annotations:
          summary: "{{ $labels.model }} at {{ $labels.host }} is no longer the model that it was."
          runbook: docs/runbook.md#servedbymodelchanged

      - alert: ServedbyModelMismatch
        expr: max by (host, model, account, severity) (servedby:incidents_open{kind="model_mismatch"})
        annotations:
          summary: "{{ $labels.host }} answers requests for {{ $labels.model }} with another model."
          runbook: docs/runbook.md#servedbymodelmismatch

      - alert: ServedbyFingerprintChanged
        expr: max by (host, model, account, severity) (servedby:incidents_open{kind="fingerprint_changed"})
        annotations:
          summary: "The model behind {{ $labels.model }} at {{ $labels.host }} has changed."
          runbook: docs/runbook.md#servedbyfingerprintchanged

      - alert: ServedbyCanaryRegression
        expr: max by (host, model, account, severity) (servedby:incidents_open{kind="canary_regression"})
        annotations:
          summary: "{{ $labels.model }} at {{ $labels.host }} answers the canaries worse than before."
          runbook: docs/runbook.md#servedbycanaryregression

      - alert: ServedbyOutputDrift
        expr: max by (host, model, account, severity) (servedby:incidents_open{kind="output_drift"})
        annotations:
          summary: "{{ $labels.model }} at {{ $labels.host }} answers like prompts in another way."
          runbook: docs/runbook.md#servedbyoutputdrift

      - alert: ServedbyScoreDrop
        expr: max by (host, model, account, severity) (servedby:incidents_open{kind="score_drop"})
        annotations:
          summary: "Your own scores for {{ $labels.model }} at {{ $labels.host }} have got worse."
          runbook: docs/runbook.md#servedbyscoredrop

      - alert: ServedbyBillingFault
        expr: |
          max by (host, model, account, kind, severity) (servedby:incidents_open{
            cause="upstream", kind=~"hidden_prompt|usage_inflated|cache_collapse"
          })
        annotations:
          summary: "{{ $labels.model }} at {{ $labels.host }} costs more than it should: {{ $labels.kind }}."
          runbook: docs/runbook.md#servedbybillingfault

      - alert: ServedbyUpstreamFault
        expr: |
          max by (host, model, account, kind, severity) (servedby:incidents_open{
            cause="upstream",
            kind!~"model_mismatch|fingerprint_changed|canary_regression|output_drift",
            kind!~"hidden_prompt|usage_inflated|cache_collapse"
          })
        annotations:
          summary: "{{ $labels.model }} at {{ $labels.host }} shows {{ $labels.kind }}."
          runbook: docs/runbook.md#servedbyupstreamfault

      # The alerts above fire once, however many apps are hit. This one is for routing by app.
      - alert: ServedbyAppAffected
        expr: |
          max by (host, model, app, severity) (servedby:app_incidents_open{
            cause=~"upstream|unknown", severity!="info"
          })
        annotations:
          summary: "An incident of {{ $labels.model }} at {{ $labels.host }} has hit {{ $labels.app }}."
          runbook: docs/runbook.md#servedbyappaffected

  - name: servedby-health
    rules:
      - alert: ServedbyDown
        expr: up{job="servedby"} == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "servedby at {{ $labels.instance }} does not answer."
          runbook: docs/runbook.md#servedbydown

      - alert: ServedbyBlind
        expr: |
          max by (instance) (
            increase(servedby_unobserved_total{reason=~"queue_full|analysis_failed|too_many_targets"}[5m]) > 0
            or increase(servedby_store_failures_total[5m]) > 0
            or increase(servedby_job_failures_total[5m]) > 0
            or servedby_store_up == 0
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "servedby at {{ $labels.instance }} passes traffic, but cannot analyse all of it."
          runbook: docs/runbook.md#servedbyblind

      - alert: ServedbyProbesStale
        expr: |
          max by (host, model) (servedby_target_probed)
          unless
          time() - max by (host, model) (servedby_probe_last_success_timestamp_seconds) < 3 * 86400
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "Probes of {{ $labels.model }} at {{ $labels.host }} get no usable answers."
          runbook: docs/runbook.md#servedbyprobesstale

      - alert: ServedbyNotificationsStuck
        expr: max(servedby_outbox_oldest_seconds) > 1800
        labels:
          severity: warning
        annotations:
          summary: servedby has been unable to send a notification for half an hour.
          runbook: docs/runbook.md#servedbynotificationsstuck

      - alert: ServedbyProbeBudgetSpent
        expr: max by (instance) (increase(servedby_probe_budget_stops_total[1h])) > 0
        labels:
          severity: info
        annotations:
          summary: "servedby at {{ $labels.instance }} has spent a probe budget for today."
          runbook: docs/runbook.md#servedbyprobebudgetspent
