"""The process that works off the request path: its `main` wires ingest and background jobs."""
