"""The admin port: the panel, its JSON API, metrics and health.

`app` has the routes, behind `guard`. The `*_view` modules read the store, and `commands` and
`settings` write.
"""
