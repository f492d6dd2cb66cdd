"""Whether live answers, or the prompts behind them, have drifted from a baseline.

An exchange is reduced to an `observation`: numbers and keyed hashes. Requests with like settings
form a `cohort`, whose first 200 observations are pinned as its `baseline`. Later ones are held
against it by a `watch`, once each (`repeats`). Only `check` and `enrolment` touch the store.
"""
