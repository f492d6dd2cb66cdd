"""Prometheus metrics: `live` counts events as they happen, `stored` reads state at each scrape."""
