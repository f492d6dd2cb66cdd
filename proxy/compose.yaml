# SERVEDBY_PROXY_LOGIN=app:PASSWORD SERVEDBY_ADMIN_TOKEN=TOKEN GRAFANA_PASSWORD=PASSWORD \
#     docker compose -f proxy/compose.yaml up --build
# Every port is published on loopback only. docs/production.md has the rest.
name: servedby

services:
  servedby:
    build: .. # Needs a checkout. Elsewhere, name your image instead.
    restart: unless-stopped
    stop_grace_period: 1m
    environment:
      SERVEDBY_CONFIG: /etc/servedby/config.yaml
      SERVEDBY_PROXY_LOGIN: ${SERVEDBY_PROXY_LOGIN:?write USER:PASSWORD}
      SERVEDBY_ADMIN_TOKEN: ${SERVEDBY_ADMIN_TOKEN:?choose a token}
    ports: ["127.0.0.1:8080:8080", "127.0.0.1:9464:9464"]
    volumes:
      - ./servedby.example.yaml:/etc/servedby/config.yaml:ro
      - servedby:/data

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    secrets: [admin_token]
    volumes:
      - ./prometheus.compose.yml:/etc/prometheus/prometheus.yml:ro
      - ../grafana/alerts:/etc/grafana/alerts:ro
      - prometheus:/prometheus

  alertmanager:
    image: prom/alertmanager:v0.28.1
    restart: unless-stopped
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - ./alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro
      - alertmanager:/alertmanager

  grafana:
    image: grafana/grafana:11.6.0
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose a password}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      PROMETHEUS_URL: http://prometheus:9090
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ../grafana/provisioning:/etc/grafana/provisioning:ro
      - ../grafana/dashboards:/var/lib/grafana/dashboards/servedby:ro

secrets:
  admin_token:
    environment: SERVEDBY_ADMIN_TOKEN

volumes:
  servedby:
  prometheus:
  alertmanager:
