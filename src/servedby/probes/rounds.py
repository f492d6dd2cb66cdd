"""Runs one round of one probe, and files all that follows from it."""

import asyncio
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from servedby.checks.memory import Memory
from servedby.checks.names import mismatch_signals, snapshot_signals
from servedby.config import Config
from servedby.config.probes import Probes
from servedby.core.exchange import Target
from servedby.core.findings import Signal
from servedby.core.hashing import Hasher
from servedby.core.words import ProbeOutcome
from servedby.identity.readings import identified
from servedby.identity.rules import is_one_of
from servedby.probes.asking import Asked, ask_round
from servedby.probes.canary.figures import compare_texts, describe
from servedby.probes.canary.filing import baseline_rounds, file_canary
from servedby.probes.history import Filed, Subject, comparator, judge_round, new_round
from servedby.probes.kinds.bank import BankProbe, bank_probe, best_bank, file_naming
from servedby.probes.kinds.base import Battery
from servedby.probes.kinds.canary import Canary
from servedby.probes.kinds.tasks import load_task_canary
from servedby.probes.registry import load_batteries
from servedby.store import Connection, Store, actions, banks, incidents, rounds, states, targets
from servedby.store.rounds import Round
from servedby.upstream.budget import DailyWallet, Wallet
from servedby.upstream.caller import Caller, Habits, Services
from servedby.upstream.routes import Route
from servedby.verdicts.ledger import News, record


@dataclass(frozen=True, slots=True)
class Probed:
    filed: Filed
    asked: Asked
    caller: Caller


@dataclass(slots=True)
class Prober:
    store: Store
    config: Config
    services: Services
    batteries: Mapping[str, Battery]
    trusted: list[Target] = field(default_factory=list)
    lanes: int = 1
    on_news: Callable[[News], None] = lambda _: None
    on_round: Callable[[Probed], None] = lambda _: None
    clock: Callable[[], float] = time.time

    def battery(self, name: str, route: Route) -> Battery | None:
        """None if this probe has nothing to ask by this route."""
        if name != BankProbe.name:
            battery = self.batteries.get(name)
            return battery if battery and battery.cells_for(route) else None
        with self.store.read() as db:
            bank = best_bank(banks.listed(db).values(), route.target.model)
        return bank_probe(bank, route.target.model) if bank else None

    async def run(
        self,
        route: Route,
        battery: Battery,
        on_call: Callable[[], None] = lambda: None,
        wallet: Wallet | None = None,
    ) -> Probed:
        """Without a wallet, it draws on the daily budget."""
        subject, caller = await asyncio.to_thread(self.prepare, route, battery)
        caller.wallet = wallet or caller.wallet
        asked = await ask_round(battery, caller, lanes=self.lanes, on_call=on_call)

        def judge(db: Connection, round_: Round) -> Filed:
            if isinstance(battery, BankProbe) and asked.is_valid:
                return file_naming(db, round_, battery.naming(route.target.model, asked.answers))
            if isinstance(battery, Canary):
                named = (identified(each, self.config.models) for each in asked.answered)
                misnamed = next((each for each in named if each.identity.is_mismatch), None)
                return file_canary(db, subject, battery, round_, misnamed)
            return judge_round(db, subject, battery, round_)

        round_ = new_round(subject, battery, asked, self.clock())
        if isinstance(battery, Canary):
            earlier = await asyncio.to_thread(self._baseline_rounds, subject, battery)
            likeness = await compare_texts(battery, asked, earlier, caller)
            round_ = replace(round_, figures=describe(battery, asked) | likeness)
        return await asyncio.to_thread(self.file, round_, asked, caller, judge)

    def _baseline_rounds(self, subject: Subject, canary: Canary) -> list[Round]:
        with self.store.read() as db:
            return baseline_rounds(db, subject, canary)

    def prepare(self, route: Route, battery: Battery) -> tuple[Subject, Caller]:
        target = route.target
        same_model = (each for each in self.trusted if is_one_of(target.model, [each.model]))
        trusted = next((each for each in same_model if each.host != target.host), None)
        with self.store.write() as db:
            target_id = targets.ensure(db, target, time.time())
            subject = Subject(
                target, target_id, route.name, None if target in self.trusted else trusted
            )
            baseline, _ = comparator(db, subject, battery)
            habits = states.load(db, target, "habits", Habits)
        is_enrolling = baseline.pinned_at is None and battery.baseline_rounds > 0
        wallet = DailyWallet(self.store, self.config.probes.budget, target_id, is_enrolling)
        return subject, Caller(self.services, route, wallet, habits)

    def file(
        self,
        round_: Round,
        asked: Asked,
        caller: Caller,
        judge: Callable[[Connection, Round], Filed],
    ) -> Probed:
        with self.store.write() as db:
            filed = judge(db, round_)
            filed = replace(filed, round=replace(filed.round, id=rounds.add(db, filed.round)))
            signals = [*self._check_names(db, asked), *filed.signals]
            news = [record(db, round_.target_id, signal, round_.time) for signal in signals]
            states.save(db, caller.route.target, "habits", caller.habits)
            is_match = filed.round.outcome is ProbeOutcome.MATCH
            if (
                self.config.notify_on_ok
                and is_match
                and not incidents.standing(db, round_.target_id)
            ):
                actions.add_event(db, round_.target_id, None, "ok", round_.time)
        probed = Probed(filed, asked, caller)
        self.on_round(probed)
        for each in filter(None, news):
            self.on_news(each)
        return probed

    def _check_names(self, db: Connection, asked: Asked) -> list[Signal]:
        answered = [identified(reading, self.config.models) for reading in asked.answered]
        if answered:
            targets.note_activity(db, answered, are_counted=False)
        memory, signals = Memory(db), list[Signal]()
        withheld = {each.target for each in actions.in_state(db, actions.State.ACTIVE)}
        for exchange in answered:
            if exchange.target in withheld:  # No app's answer can show its recovery.
                signals += mismatch_signals(exchange, memory, is_probe=False)
            signals += mismatch_signals(exchange, memory, is_probe=True)
            signals += snapshot_signals(exchange, memory)
        memory.save()
        return signals


def make_prober(store: Store, config: Config, services: Services, routes: list[Route]) -> Prober:
    """`routes` are those of the config's targets, in their order."""
    trusted = [
        route.target for route, each in zip(routes, config.targets, strict=True) if each.trusted
    ]
    return Prober(store, config, services, all_batteries(config.probes, services.hasher), trusted)


def all_batteries(settings: Probes, hasher: Hasher) -> dict[str, Battery]:
    tasks = load_task_canary(settings, hasher)
    return load_batteries(settings, hasher) | ({tasks.name: tasks} if tasks else {})
