"""mitmproxy hooks. They run on the request path, so they only copy bytes and hand them over."""
