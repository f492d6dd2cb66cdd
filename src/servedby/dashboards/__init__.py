"""Generates the files in `grafana/dashboards/`. Run `make generated` after a change here."""
