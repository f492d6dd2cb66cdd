"""Whole conversations with tools, read from one dialect and written in another.

`parts` is the neutral form. Each other module is one dialect's `Codec`, listed in `codecs`.
"""
