"""What the proxy and its worker share: the pipe between them, logging, and interpreter set-up."""
