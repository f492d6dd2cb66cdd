"""OpenTelemetry: spans of model calls in, and findings out.

`otlp` and `files` decode spans. `genai` and `openinference` know each convention's attributes, and
`reading` makes an exchange of them. `matching` says when two sightings are of one call.
"""
