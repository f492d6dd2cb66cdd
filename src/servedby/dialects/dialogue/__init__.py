"""Whole conversations with tools, read from one dialect and written in another.

`parts` is the neutral form. Each other module is one dialect's `Codec`, listed in `codecs`.

A `Dialect` reads and writes the same formats, for other ends. It reads every exchange, streamed or
broken, and keeps only what checks need; a codec must lose nothing, and would cost too much there.
And a probe's request must stay the same under its baseline, which a codec does not promise.
"""
