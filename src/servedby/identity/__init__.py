"""Says whether two model names name the same model, and which way they differ if not."""
