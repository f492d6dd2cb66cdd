"""Is a candidate model safe to switch to?

`tasks` reads the team's tasks, `loop` runs one against a model with harmless `tools`, and `ruling`
compares the attempts with a baseline's. `capture` keeps real exchanges, which `replay` sends to a
candidate and `export` turns into tasks.
"""
