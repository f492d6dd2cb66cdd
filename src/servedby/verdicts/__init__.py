"""What the evidence comes to. Nothing else chooses a severity, an incident or a verdict.

`judge` is the pure function that all the rest asks. `rounds` says when a probe's result becomes a
finding, and `halts` what a halt covers and what ends it; both are pure too. `ledger` keeps the
stored incidents in step with the judge, and `status` and `conversations` bring it what is stored.
"""
