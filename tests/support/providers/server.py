"""What the stand-ins share: the loopback server, its record of requests, and refusals."""

import json
import random
import re
import secrets
import string
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlsplit

from aiohttp import web

from tests.support import wire
from tests.support.models import stripes_in
from tests.support.providers.brain import default_brain
from tests.support.upstream import Upstream


class RefusedError(Exception):
    def __init__(self, status, body):
        self.status, self.body = status, body


@dataclass
class Request:
    path: str
    query: dict
    headers: dict  # lower-case names
    json: dict | None
    status: int = 500  # stays so if the stand-in or its brain raises
    error: dict | None = None  # the body of a refusal

    @property
    def bearer(self):
        scheme, _, key = self.headers.get("authorization", "").partition(" ")
        return key if scheme.lower() == "bearer" else ""


class Provider:
    """A subclass gives `key`, `base_path`, `catalogue`, `refusal`, `answer` and `model_list`."""

    def __init__(self, brain=None, seed=None):
        self.brain = brain or default_brain
        self.rng = random.Random(random.random() if seed is None else seed)
        self.models = list(self.catalogue)
        self.requests = []

    def __enter__(self):
        self._upstream = Upstream()
        self._upstream.answer = self._serve
        self.url = self._upstream.url
        self.base_url = self.url + self.base_path
        return self

    def __exit__(self, *_):
        self._upstream.close()

    def require(self, condition, *args, **kwargs):
        if not condition:
            raise self.refusal(*args, **kwargs)

    def _serve(self, seen):
        target = urlsplit(seen.path)
        request = Request(target.path, dict(parse_qsl(target.query)), seen.headers, _object(seen))
        self.requests.append(request)
        try:
            is_get = seen.method == "GET"
            response = respond(self.model_list(request)) if is_get else self.answer(request)
        except RefusedError as refused:
            request.error = refused.body
            response = web.json_response(refused.body, status=refused.status)
        request.status = response.status
        return response


def _object(seen):
    try:
        body = json.loads(seen.body)
    except ValueError:
        return None
    return body if isinstance(body, dict) else None


def new_id(prefix, length):
    alphabet = string.ascii_letters + string.digits
    return prefix + "".join(secrets.choice(alphabet) for _ in range(length))


def respond(answer, headers=None, preamble=b""):
    """`answer` is a body, or a list of events to stream."""
    if isinstance(answer, dict):
        return web.json_response(answer, headers=headers)

    async def chunks():
        for chunk in [preamble, *wire.sse(*answer)]:
            yield chunk

    return web.Response(body=chunks(), content_type="text/event-stream", headers=headers)


def text_of(content):
    """The text of a string or of a list of parts."""
    if isinstance(content, list):
        return "".join(part.get("text") or _as_seen(part) for part in content)
    return content or ""


def _as_seen(part):
    """A stand-in reads a picture of stripes as words, which cost tokens as a picture does."""
    if not (png := re.search(r"iVBORw0KGgo[\w+/=]{100,}", json.dumps(part))):
        return ""
    return f"[stripes: {', '.join(stripes_in(png[0]))}]{' patch' * 200} "
