# For the Prometheus Operator. Add the labels that your Prometheus selects PodMonitors by.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: servedby
  labels: {app.kubernetes.io/name: servedby}
spec:
  jobLabel: app.kubernetes.io/name # ServedbyDown looks for job="servedby".
  selector:
    matchLabels: {app.kubernetes.io/name: servedby}
  podMetricsEndpoints:
    - port: admin
      interval: 15s
      authorization:
        credentials: {name: servedby, key: admin-token}
      relabelings:
        # The rules and dashboards tell replicas apart by `instance` alone, or would count twice.
        - {action: labeldrop, regex: pod}
