"""The whole product against a fake provider. Only the provider is fake."""
