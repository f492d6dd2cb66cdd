# prometheus --config.file=proxy/prometheus.yml
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - ../grafana/alerts/servedby.rules.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["127.0.0.1:9093"]

scrape_configs:
  - job_name: servedby # ServedbyDown looks for this name.
    static_configs:
      - targets: ["127.0.0.1:9464"]
