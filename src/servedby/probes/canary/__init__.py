"""Canaries: questions with known answers, asked at temperature 0.

A `suite` file is read into items, whose `variants` are drawn for this installation. The `battery`
asks them and tests the scores (`scorers`, `grading`) against the baseline. `figures` describes
each round, and `rules` holds it against the familiar thresholds.
"""
