"""Canaries: questions with known answers, asked at temperature 0.

A `suite` file is read into items, whose `variants` are drawn for this installation. Answers are
scored (`scorers`, `grading`), and `changes` tests the scores against the baseline. `figures`
describes each round, and `rules` holds it against the familiar thresholds.
"""
