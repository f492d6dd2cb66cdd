"""Requests of our own. A fingerprint asks who answers; a canary asks how well.

A battery is a fixed set of prompts, its cells. A round asks every cell once (`asking`) and is
compared with the pinned baseline (`judging`); `history` keeps both in the store.
"""
