"""Our own calls to model APIs: where they go, what they cost, and the budget that stops them."""
