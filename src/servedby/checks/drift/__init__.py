"""Whether live answers, or the prompts behind them, have drifted from a baseline.

There are three ways to tell, and `check` makes one alarm of them:

- `answers` reduces an exchange to an `observation`: numbers and keyed hashes. Requests with like
  settings and `templates` form a `cohort`, whose first observations are pinned as its `baseline`.
  Later ones are held against it by a `watch`, once each (`repeats`).
- `habits` follows what an agent's model does, turn by turn.
- `recurrence` holds the answer to a request against earlier answers to the very same one.

Each app has its own of all these, under its tag. Only the pace of tests is the target's, so that
its apps share one false-alarm budget.
"""
