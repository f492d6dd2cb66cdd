"""Requests of our own. A fingerprint asks who answers; a canary asks how well.

A battery is a fixed set of prompts, its cells. A round asks every cell once (`asking`) and is
compared with a baseline (`judging`), which is the target's own or a trusted endpoint's; `history`
keeps both in the store. `bank` compares with known models, and `audit` judges an endpoint at once.
"""
