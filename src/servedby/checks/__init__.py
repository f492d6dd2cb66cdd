"""Passive rules: what exchanges show at no token cost."""
