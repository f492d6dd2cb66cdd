"""Canary rounds through the product's own runner, on a clock of our own and with no network."""

import asyncio
import json
from collections.abc import Callable
from dataclasses import dataclass

from servedby.config import Config
from servedby.core.exchange import Target, Usage
from servedby.core.times import DAY_S
from servedby.probes.kinds.canary import load_canary
from servedby.probes.rounds import RoundRunner
from servedby.store import incidents
from servedby.store.spend import Spend
from servedby.upstream.budget import RunWallet
from servedby.upstream.caller import Services
from servedby.upstream.prices import Prices
from servedby.upstream.routes import Route
from tests.support import wire
from tests.support.chats import Clock


@dataclass(frozen=True)
class Scripted(Route):
    answer: Callable
    """Gives a prompt's answer, or None for an HTTP 500."""
    name = "scripted"

    def worst_case(self, question, quirks):
        return Usage(100, 100)

    async def send(self, session, question, quirks):
        if (text := self.answer(question.prompt)) is None:
            return wire.capture(response={"error": {"type": "server_error"}}, status=500)
        return wire.capture(response=wire.chat_answer(text=text))


class Daily:
    def __init__(self, store, path, questions, **settings):
        path.write_text(json.dumps(questions))
        config = Config.model_validate({"probes": {"canary": {"suite": path, **settings}}})
        services = Services(None, Prices({}), wire.HASHER)
        self._store = store
        self._canary = load_canary(config.probes.canary, wire.HASHER)
        self._runner = RoundRunner(store, config, services, {}, clock=Clock(DAY_S))

    def round(self, answer):
        route = Scripted(Target("api.openai.com", "gpt-4o", "account"), answer)
        wallet = RunWallet(Spend(10**9, 10**6))
        return asyncio.run(self._runner.run(route, self._canary, wallet=wallet)).filed.round

    def incidents(self):
        with self._store.read() as db:
            return incidents.listed(db)
