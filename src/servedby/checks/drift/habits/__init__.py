"""How a model acts as an agent.

A turn is reduced to `choices`. A `watch` learns them as the habits of the turn's cohort, and weighs
the `evidence` that the latest turns have left those habits.
"""
