"""Ends each exchange in our own proxy. It comes last among the addons.

While the proxy drains, each answer ends its connection, so that busy clients move on. A finished
flow gives up its bodies, which would otherwise wait for the cycle collector.
"""

from mitmproxy import http

_HUNG_UP = "server closed connection"


class Closing:
    def __init__(self) -> None:
        self.is_draining = False

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        # Without our patch, mitmproxy drops the answer that follows, and the client would wait.
        if flow.response and flow.response.status_code < 200 and flow.response.status_code != 101:
            flow.kill()
        if self.is_draining and flow.response and flow.response.status_code != 101:
            flow.response.headers["connection"] = "close"

    def response(self, flow: http.HTTPFlow) -> None:
        flow.request.raw_content = None
        if flow.response and callable(flow.response.stream):
            flow.response.stream = True

    def websocket_message(self, flow: http.HTTPFlow) -> None:
        assert flow.websocket is not None
        # mitmproxy would keep every message for as long as the socket lives.
        del flow.websocket.messages[:-1]

    def error(self, flow: http.HTTPFlow) -> None:
        self.response(flow)
        # An upstream that hangs up is passed on as it is, and not as mitmproxy's 502.
        if flow.error and flow.error.msg == _HUNG_UP:
            flow.error.msg = flow.error.KILLED_MESSAGE
