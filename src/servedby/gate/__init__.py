"""Is a candidate model safe to switch to?

`running` tries it on the team's tasks, and `ruling` compares the attempts with a baseline's.
`replay` sends it captured exchanges, which `export` turns into tasks.
"""
