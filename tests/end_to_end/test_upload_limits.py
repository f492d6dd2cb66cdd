"""Bodies in flight stay within bounds, and a halt holds whatever their size."""

import gzip
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import httpx2
import pytest

from benchmarks import uploads
from tests.support import needs, wire
from tests.support.sockets import answering_turns, socket_to
from tests.support.uploading import MB, PATH, End, Listener, head, request_of
from tests.support.waiting import eventually

MODEL = {"model": "gpt-4o"}


@needs.patches
@pytest.mark.slow
def test_a_client_waits_for_an_upstream_that_does_not_read(installation):
    with closing(Listener()) as listener:
        # Its handshake is never answered, so the connection is not even ready.
        proxy = installation.serve("--upstream", listener.url.replace("http", "https"))
        with closing(End.to(proxy.port)) as client:
            client.send(head(1024 * MB))
            client.socket.settimeout(0.5)
            sent_mb = 0
            with suppress(TimeoutError):
                while sent_mb < 200:
                    client.send(b"x" * MB)
                    sent_mb += 1

    assert sent_mb < 50


def test_past_the_total_limit_large_ones_pass_unobserved_and_small_ones_are_seen(
    installation, watching, upstream
):
    installation.configure({"max_in_flight_mb": 5})
    proxy, huge = installation.serve(*watching), "x" * 4 * MB

    def echo(seen):
        text = seen.json["messages"][0]["content"]
        return wire.chat_answer(text=huge if text == "Go on" else text[:10])

    upstream.answer = echo
    assert proxy.chat(upstream, wire.chat_request(prompt=huge)).status_code == 200
    assert upstream.seen[-1].json == wire.chat_request(prompt=huge)
    said = proxy.chat(upstream, wire.chat_request(prompt="Go on"))
    assert said.json() == wire.chat_answer(text=huge)
    for _ in range(3):  # Each gives its room back.
        proxy.chat(upstream, wire.chat_request(prompt=huge[: 3 * MB]))
    upstream.answer = answering_turns()
    with socket_to(proxy, upstream) as turn:
        for text in (huge[:MB] * 4, "Hi"):
            turn.socket.send(wire.as_bytes({"type": "response.create", "input": text} | MODEL))
            assert len([turn.socket.recv(60) for _ in wire.responses_events()]) == 4

    eventually(lambda: proxy.metric("servedby_unobserved_total", reason="no_room") == 3)
    assert [row["outcome"] for row in installation.logged(4)] == ["ok"] * 4
    assert [each["kind"] for each in installation.rows("incidents")] == ["blind"]


class Halted:
    """A proxy that has halted gpt-4o for our key."""

    def __init__(self, installation, upstream, **config):
        installation.configure({"halt_on_mismatch": True} | config)
        self.proxy, self._upstream = installation.serve("--upstream", upstream.url), upstream
        upstream.answer = lambda _: wire.chat_answer("gpt-4o-mini")
        eventually(lambda: self.post(request_of(1)).status_code == 400)
        upstream.answer = lambda _: {}

    def post(self, body, key=wire.KEY, **headers):
        headers |= {"Authorization": f"Bearer {key}"}
        url = self.proxy.url + PATH
        return httpx2.post(url, content=body, headers=headers, trust_env=False, timeout=60)

    def passes(self, body, *, is_chunked=False, **how):
        self._upstream.seen.clear()
        try:
            said = self.post(iter(wire.split(body, 2**16)) if is_chunked else body, **how)
        except httpx2.TransportError:
            assert not needs.IS_PATCHED
            assert not self._upstream.seen
            return False
        is_passed = said.status_code == 200
        assert is_passed or said.json()["error"]["code"] == "servedby_halted"
        assert [each.body == body for each in self._upstream.seen] == [True] * is_passed
        return is_passed


def test_a_halt_holds_past_the_total_limit_and_refuses_no_other(installation, plain_upstream):
    halted = Halted(installation, plain_upstream, max_in_flight_mb=1)
    packed, deep = {"Content-Encoding": "gzip"}, b'{"a": ' + b"[" * 1100 + b"]" * 1100 + b", "

    for model, is_free in (("gpt-4o", False), ("o3", True)):
        body = request_of(3 * MB, model, is_model_last=True)
        assert halted.passes(body) == is_free
        assert halted.passes(body, is_chunked=True) == is_free
        assert halted.passes(gzip.compress(body, 1), **packed) == is_free
        assert halted.passes(deep + request_of(1, model)[1:]) == is_free
    assert halted.passes(request_of(3 * MB), key="sk-another-account")
    with ThreadPoolExecutor(8) as threads:
        bodies = [request_of(3 * MB, model) for model in ("gpt-4o", "o3") * 4]
        assert [each.status_code for each in threads.map(halted.post, bodies)] == [400, 200] * 4

    def halts():
        return [row for row in installation.rows("log") if row["outcome"] == "halted"]

    eventually(lambda: len(halts()) == 9)
    assert {row["requested_model"] for row in halts()} == {"gpt-4o"}


@pytest.mark.slow
def test_a_halt_holds_at_any_size(installation, plain_upstream):
    halted, packed = Halted(installation, plain_upstream), {"Content-Encoding": "gzip"}

    for model, is_free in (("gpt-4o", False), ("o3", True)):
        body = request_of(70 * MB, model, is_model_last=True)
        assert halted.passes(body) == is_free
        assert halted.passes(body, is_chunked=True) == is_free
        assert halted.passes(gzip.compress(body, 1), **packed) == is_free

        body = request_of(150 * MB, model)
        assert halted.passes(body) == (is_free and needs.IS_PATCHED)
        assert halted.passes(body, is_chunked=True) == (is_free and needs.IS_PATCHED)
        assert halted.passes(gzip.compress(body, 1), **packed) == is_free
    unseen = request_of(150 * MB, is_model_last=True)
    assert not halted.passes(unseen)
    assert not halted.passes(unseen, is_chunked=True)
    assert not halted.passes(gzip.compress(unseen, 1), **packed)
    assert halted.passes(unseen, key="sk-another-account")


@pytest.mark.slow
@pytest.mark.parametrize("has_halt", [False, True])
def test_two_hundred_clients_upload_30_mb_at_once(installation, has_halt):
    found = uploads.measure(installation, 200, 30, has_halt=has_halt)

    assert found.answers == ({"right": 150, "halted": 50} if has_halt else {"right": 200})
    assert sum(found.peaks_mb) * MB < 1.5e9
    assert found.logged + found.unobserved == 200
