"""While the proxy drains, each answer ends its connection, so that busy clients move on."""

from mitmproxy import http


class Closing:
    def __init__(self) -> None:
        self.is_draining = False

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        if self.is_draining and flow.response and flow.response.status_code != 101:
            flow.response.headers["connection"] = "close"
