"""Statistical tests, as pure functions. Each module names its method."""
