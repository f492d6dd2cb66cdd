"""When to run a round (`scheduler`, `pacing`), with which key (`keyring`), and in which process."""
