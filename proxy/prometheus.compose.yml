# prometheus.yml, with the names and the token of compose.yaml.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - ../grafana/alerts/servedby.rules.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: servedby
    authorization:
      credentials_file: /run/secrets/admin_token
    static_configs:
      - targets: ["servedby:9464"]
