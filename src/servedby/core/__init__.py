"""The words and values that every other package shares. Standard library only."""
