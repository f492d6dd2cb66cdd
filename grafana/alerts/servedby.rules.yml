# Prometheus alert rules. Each has an entry in docs/runbook.md, and tests beside this file.
# servedby has already weighed the evidence, so incident alerts fire at once and take the
# incident's own severity: `warning` until it is confirmed, then `critical`.
groups:
  - name: servedby-models
    rules:
      - alert: ServedbyModelMismatch
        expr: max by (host, model, account, severity) (servedby_incidents_open{kind="model_mismatch"})
        annotations:
          summary: "{{ $labels.host }} answers requests for {{ $labels.model }} with another model."
          runbook: docs/runbook.md#servedbymodelmismatch

      - alert: ServedbyFingerprintChanged
        expr: max by (host, model, account, severity) (servedby_incidents_open{kind="fingerprint_changed"})
        annotations:
          summary: "The model behind {{ $labels.model }} at {{ $labels.host }} has changed."
          runbook: docs/runbook.md#servedbyfingerprintchanged

      - alert: ServedbyCanaryRegression
        expr: max by (host, model, account, severity) (servedby_incidents_open{kind="canary_regression"})
        annotations:
          summary: "{{ $labels.model }} at {{ $labels.host }} answers the canaries worse than before."
          runbook: docs/runbook.md#servedbycanaryregression

      - alert: ServedbyUpstreamFault
        expr: |
          max by (host, model, account, kind, severity) (servedby_incidents_open{
            cause="upstream", kind!~"model_mismatch|fingerprint_changed|canary_regression"
          })
        annotations:
          summary: "{{ $labels.model }} at {{ $labels.host }} shows {{ $labels.kind }}."
          runbook: docs/runbook.md#servedbyupstreamfault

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
            increase(servedby_unobserved_total{reason=~"queue_full|analysis_failed"}[5m]) > 0
            or increase(servedby_store_failures_total[5m]) > 0
            or increase(servedby_probe_failures_total[5m]) > 0
            or servedby_store_up == 0
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "servedby at {{ $labels.instance }} passes traffic, but cannot analyse all of it."
          runbook: docs/runbook.md#servedbyblind

      - alert: ServedbyProbesFailing
        expr: |
          sum by (host, model) (increase(servedby_probe_rounds_total{outcome="invalid"}[1d])) > 2
          unless
          sum by (host, model) (increase(servedby_probe_rounds_total{outcome!="invalid"}[1d])) > 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "Probes of {{ $labels.model }} at {{ $labels.host }} get no usable answers."
          runbook: docs/runbook.md#servedbyprobesfailing

      - alert: ServedbyProbeBudgetSpent
        expr: max by (instance) (increase(servedby_probe_budget_stops_total[1h])) > 0
        labels:
          severity: info
        annotations:
          summary: "servedby at {{ $labels.instance }} has spent a probe budget for today."
          runbook: docs/runbook.md#servedbyprobebudgetspent
