# Copy to Grafana's provisioning/dashboards/, and grafana/dashboards/ to the path below.
apiVersion: 1
providers:
  - name: servedby
    type: file
    options:
      path: /var/lib/grafana/dashboards/servedby
