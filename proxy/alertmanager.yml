# One swap is one notification, and later its resolution. Put your own receivers at the end.
route:
  receiver: pager
  group_by: [alertname, host, model]
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 24h
  routes:
    # The operator hears of each incident below. Give an app a route here to tell its people too.
    - matchers: [alertname = "ServedbyAppAffected"]
      receiver: nobody
      group_by: [alertname, host, model, app]
      routes:
        # - {matchers: [app = "billing"], receiver: chat}
    # A warning waits, since a second look most often confirms or clears it within minutes.
    - matchers: [severity != "critical"]
      receiver: chat
      group_wait: 15m

inhibit_rules:
  # An incident's kind changes as evidence comes in. ServedbyModelChanged does not, and stands in.
  - source_matchers: [alertname = "ServedbyModelChanged"]
    target_matchers: [alertname !~ "ServedbyModelChanged|ServedbyAppAffected", model != ""]
    equal: [host, model]
  - source_matchers: [alertname = "ServedbyDown"]
    target_matchers: [alertname != "ServedbyDown", instance != ""]
    equal: [instance]

receivers:
  - name: nobody
  - name: pager
    webhook_configs:
      - url: http://127.0.0.1:5001/pager
  - name: chat
    webhook_configs:
      - url: http://127.0.0.1:5001/chat
