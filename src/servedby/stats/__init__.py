"""Statistical tests, as pure functions. `docs/probes.md` explains the methods."""
