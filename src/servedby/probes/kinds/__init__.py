"""One file for each kind of probe: what it asks, and how it compares the answers.

To add one, write a module with a `ProbeKind` and a function `build`, and put its name in
`PROBE_NAMES`. That gives it a config section, a schedule and a place in audits.
"""
