"""One file for each kind of probe: what it asks, and how it compares the answers."""
