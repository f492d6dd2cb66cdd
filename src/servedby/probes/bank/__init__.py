"""Banks of known models: they can say which model answers, and not only that it has changed."""
