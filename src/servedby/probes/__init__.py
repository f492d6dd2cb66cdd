"""Requests of our own. A fingerprint asks who answers; a canary asks how well.

Each of the `kinds` has fixed prompts, its cells, and compares their answers. `rounds` runs one:
`asking` sends every cell once, and `history` brings the answers, with a baseline and the earlier
rounds, to the judge. `schedule` says when. `forks` probes one conversation, and `audit` a relay.
"""
