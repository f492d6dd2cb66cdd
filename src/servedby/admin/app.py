"""The routes of the admin port. `docs/json.md` describes the API."""

import asyncio
import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import orjson
from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest

from servedby.admin import (
    commands,
    conversation_view,
    overview_view,
    parameters,
    period_view,
    round_view,
    scores,
    settings,
    target_view,
    traces,
)
from servedby.admin.context import AdminContext, not_found, refusal
from servedby.admin.guard import HEADERS, guard
from servedby.core.phrases import Language
from servedby.dialects.fields import parse_json
from servedby.messages import say, vocabulary
from servedby.reports.case import gather
from servedby.reports.document import as_html
from servedby.reports.evidence import Writer, file_name
from servedby.reports.records import round_record
from servedby.store import Connection, Store, StoreUnavailableError, locks
from servedby.upstream.prices import Prices

_PANEL = Path(__file__).with_name("panel")
# Not left to `mimetypes`, which Windows lets its registry override.
_CONTENT_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
}
_SHARED_WORDS = ("word", "kind", "cause", "probe", "basis")
_ID = "{id:[0-9]{1,15}}"

type _Query[T] = Callable[[Connection, float], T]
"""It is given the time."""


class _Routes:
    def __init__(
        self, store: Store, registry: CollectorRegistry, context: Callable[[], AdminContext]
    ) -> None:
        self._store, self._registry, self._context = store, registry, context
        # Its own, so that no number of open panels can hold up ingest.
        self._threads = ThreadPoolExecutor(3)
        self._saving = asyncio.Lock()

    async def _in_thread[T](self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, work)

    async def _query[T](
        self, query: _Query[T], *, writes: bool = False, scopes: list[locks.Scope] | None = None
    ) -> T:
        def run() -> T:
            with self._store.write(scopes) if writes else self._store.read() as db:
                return query(db, time.time())

        try:
            return await self._in_thread(run)
        except StoreUnavailableError as error:
            raise refusal(503, "store_unavailable", str(error)) from None

    async def _answer(self, query: _Query[dict[str, Any]], *, writes: bool = False) -> web.Response:
        return self._json(await self._query(query, writes=writes))

    def _json(self, record: dict[str, Any]) -> web.Response:
        record["hide_titles"] = self._context().config.hide_titles
        record["proxy_silent_s"] = round(self._context().proxy_silent_s, 1)
        return web.Response(body=orjson.dumps(record), content_type="application/json")

    def _language(self, request: web.Request) -> Language:
        """Chinese if the config or the browser asks for it."""
        wanted = re.search(r"\b(en|zh)\b", request.headers.get("Accept-Language", "").lower())
        return "zh" if wanted and wanted[1] == "zh" else self._context().config.language

    async def words(self, request: web.Request) -> web.Response:
        """The catalogue's part of the panel's words, as a script."""
        language = self._language(request)
        shared = {"language": language, "words": vocabulary(_SHARED_WORDS, language)}
        script = b"export default " + orjson.dumps(shared)
        return web.Response(body=script, content_type="text/javascript", charset="utf-8")

    async def file(self, request: web.Request) -> web.Response:
        path = _PANEL / request.match_info.get("name", "index.html")
        if path.suffix not in _CONTENT_TYPES or not path.is_file():
            raise not_found("file")
        kind = _CONTENT_TYPES[path.suffix]
        return web.Response(body=path.read_bytes(), content_type=kind, charset="utf-8")

    async def metrics(self, _: web.Request) -> web.Response:
        body = await self._in_thread(lambda: generate_latest(self._registry))
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    async def health(self, _: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readiness(self, _: web.Request) -> web.Response:
        return (
            web.Response(text="ready\n") if self._context().is_ready else web.Response(status=503)
        )

    async def overview(self, request: web.Request) -> web.Response:
        context, language = self._context(), self._language(request)
        return await self._answer(lambda db, t: overview_view.overview(db, context, t, language))

    async def comparison(self, _: web.Request) -> web.Response:
        return await self._answer(overview_view.comparison)

    async def target(self, request: web.Request) -> web.Response:
        own, context, language = _id(request), self._context(), self._language(request)
        return await self._answer(
            lambda db, now: target_view.target_page(db, context, own, now, language)
        )

    async def round(self, request: web.Request) -> web.Response:
        language = self._language(request)
        return await self._answer(lambda db, _: round_view.round_page(db, _id(request), language))

    async def conversations(self, request: web.Request) -> web.Response:
        query, covers_names = request.query, not self._context().config.hide_titles
        search = parameters.search(query, time.time(), covers_names=covers_names)
        before, limit = parameters.moment(query, "before"), parameters.page_size(query)
        return await self._answer(
            lambda db, now: conversation_view.listing(db, search, before, limit, now)
        )

    async def periods(self, request: web.Request) -> web.Response:
        target_id = parameters.whole_number(request.query, "target", 10**15)
        before, after = parameters.periods(request.query, time.time())
        return await self._answer(lambda db, _: period_view.compared(db, target_id, before, after))

    async def conversation(self, request: web.Request) -> web.Response:
        name, language = request.match_info["name"], self._language(request)
        return await self._answer(
            lambda db, now: conversation_view.conversation_page(db, name, now, language)
        )

    async def report(self, request: web.Request) -> web.Response:
        def write(db: Connection, now: float) -> web.Response:
            status, config = target_view.status_of(db, _id(request), now), self._context().config
            case, language = (
                gather(db, status, Prices(config.prices), 0, now),
                self._language(request),
            )
            blocks = Writer(
                language, hides_names=config.hide_titles, trace_url=config.trace_url
            ).report([case], 0, now)
            disposition = f'attachment; filename="{file_name(status.record.target, now)}"'
            return web.Response(
                text=as_html(blocks, language),
                content_type="text/html",
                headers={"Content-Disposition": disposition},
            )

        return await self._query(write)

    async def settings(self, request: web.Request) -> web.Response:
        context, language = self._context(), self._language(request)
        return self._json(await self._in_thread(lambda: settings.settings(context, language)))

    async def save_settings(self, request: web.Request) -> web.Response:
        settings.check_keys(changes := await _body(request))
        async with self._saving:
            await settings.save(self._context, changes)
            notes = await self._in_thread(lambda: settings.notes(self._context()))
        told = {key: say(notes[key], self._language(request)) for key in changes if key in notes}
        return self._json({"saved": list(changes), "notes": told})

    async def probe(self, request: web.Request) -> web.Response:
        language = self._language(request)
        names, conversation = commands.probes_wanted(
            self._context(), await _body(request), language
        )
        status = await self._query(lambda db, now: target_view.status_of(db, _id(request), now))
        try:
            done, obstacle = await commands.probe(
                self._store, self._context, status.record.target, names, conversation
            )
        except StoreUnavailableError as error:
            raise refusal(503, "store_unavailable", str(error)) from None
        why = obstacle and obstacle.record(language)
        if obstacle and not done:
            raise refusal(409, "no_key", say(obstacle.what), obstacle=why)
        return self._json(
            {"rounds": [round_record(each, language) for each in done], "obstacle": why}
        )

    async def resume(self, request: web.Request) -> web.Response:
        conversation = (await _body(request)).get("conversation")
        return await self._answer(
            lambda db, now: commands.resume_target(db, _id(request), conversation, now), writes=True
        )

    async def accept(self, request: web.Request) -> web.Response:
        app = (await _body(request)).get("app")
        return await self._answer(
            lambda db, now: commands.accept_target(db, _id(request), now, app), writes=True
        )

    async def allow(self, request: web.Request) -> web.Response:
        served = (await _body(request)).get("served_model", "")
        status = await self._query(lambda db, now: target_view.status_of(db, _id(request), now))
        async with self._saving:
            change = await self._in_thread(
                lambda: commands.allowing(self._context(), status, served)
            )
            if not await settings.save(self._context, change):
                why = settings.why_not_loaded(self._context())
                raise refusal(409, "not_loaded", say(why, self._language(request)))
        requested = status.record.target.model
        return await self._answer(
            lambda db, now: commands.end_allowed(db, requested, served, now), writes=True
        )

    async def scores(self, request: web.Request) -> web.Response:
        batch = await scores.read_scores(request, language := self._language(request))
        counts = await self._query(
            lambda db, now: scores.store_scores(db, batch, now, language),
            writes=True,
            scopes=[locks.SCORES],
        )
        return web.json_response(counts)

    async def own_up(self, request: web.Request) -> web.Response:
        return await self._answer(lambda db, t: commands.own_up(db, _id(request), t), writes=True)

    async def handle(self, request: web.Request) -> web.Response:
        deed, given = request.match_info["deed"], await _body(request)
        own, language = _id(request), self._language(request)
        return await self._answer(
            lambda db, now: commands.handle(db, own, deed, given, now, language), writes=True
        )


def _id(request: web.Request) -> int:
    return int(request.match_info["id"])


async def _body(request: web.Request) -> dict[str, Any]:
    if not isinstance(body := parse_json(await request.read() or b"{}"), dict):
        raise refusal(400, "bad_request", "Send one JSON object.")
    return body


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)


def make_app(
    store: Store,
    registry: CollectorRegistry,
    context: Callable[[], AdminContext],
    store_spans: traces.StoreSpans,
) -> web.Application:
    routes, app = _Routes(store, registry, context), web.Application(middlewares=[guard(context)])
    app.on_response_prepare.append(_add_headers)
    app.add_routes(
        [
            web.get("/", routes.file),
            web.get("/panel/catalogue.js", routes.words),
            web.get(r"/panel/{name:[a-z_]+\.[a-z]+}", routes.file),
            web.get("/metrics", routes.metrics),
            web.get("/healthz", routes.health),
            web.get("/readyz", routes.readiness),
            web.post(traces.PATH, traces.TraceReceiver(context, store_spans).receive),
            web.get("/api/overview", routes.overview),
            web.get("/api/comparison", routes.comparison),
            web.get(f"/api/targets/{_ID}", routes.target),
            web.get(f"/api/targets/{_ID}/report", routes.report),
            web.get(f"/api/rounds/p{_ID}", routes.round),
            web.get("/api/periods", routes.periods),
            web.get("/api/conversations", routes.conversations),
            web.get("/api/conversations/{name:[0-9a-f]+}", routes.conversation),
            web.get("/api/settings", routes.settings),
            web.post("/api/settings", routes.save_settings),
            web.post(scores.PATH, routes.scores),
            web.post(f"/api/targets/{_ID}/probe", routes.probe),
            web.post(f"/api/targets/{_ID}/resume", routes.resume),
            web.post(f"/api/targets/{_ID}/accept", routes.accept),
            web.post(f"/api/targets/{_ID}/allow", routes.allow),
            web.post(f"/api/incidents/{_ID}/mine", routes.own_up),
            web.post(f"/api/incidents/{_ID}/{{deed:ack|close}}", routes.handle),
        ]
    )
    return app
