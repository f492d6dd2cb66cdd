"""Passive rules: what exchanges show at no token cost.

A check is a function of one `ParsedExchange` and a `Memory`, and yields findings and recoveries.
`registry` lists them. `lineage` places each exchange among the earlier ones.
"""
