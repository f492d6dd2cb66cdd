"""The work that stays off the request path: ingesting exchanges, and scheduling probes."""
