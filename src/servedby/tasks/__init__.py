"""Agent tasks: their `files`, and the `loop` in which a model works on one with its `tools`.

The gate runs them once, and the `tasks` probe on a schedule.
"""
