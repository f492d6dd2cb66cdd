"""Generates `docs/reference/` from the commands, the config's schema and the metrics."""
