"""What incidents set off.

`planning` turns news into stored actions, and `steering` keeps halts and reroutes in step with the
open incidents. The `dispatcher` carries out the rest, through the `channels`.
"""
