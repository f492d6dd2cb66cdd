"""Slow measurements, whose results stand in the docs. Each has a make target."""
