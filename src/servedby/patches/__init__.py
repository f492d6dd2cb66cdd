"""Every reach into mitmproxy's internals. servedby passes traffic without any of them.

A patch is one line of `registry.py` and one module of its name, which has two functions.
`apply(patch)` replaces internals, only through `patch.replace`, so that it can be undone.
`async check()` then raises unless it sees the patch do its job, usually in a `Rehearsal`.
"""
