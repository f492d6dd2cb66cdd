"""Proves that capture works, or names the remedy.

`setup` looks at settings, ports and the store. `capture` sends real clients through a real proxy.
"""
