# Scrapes each pod of kubernetes/servedby.yaml, for a Prometheus without the Operator.
scrape_configs:
  - job_name: servedby # ServedbyDown looks for this name.
    scrape_interval: 15s
    authorization:
      credentials_file: /run/secrets/servedby/admin-token # Mount a copy of the Secret.
    dns_sd_configs:
      - {names: [servedby-pods.servedby.svc.cluster.local], type: A, port: 9464}
