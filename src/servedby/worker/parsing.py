"""Makes sense of a capture or a span, up to the point where the store is needed."""

from servedby.checks.base import ParsedExchange, Setting
from servedby.checks.lineage import ConversationLinker
from servedby.core.capture import Capture
from servedby.dialects.apps import app_of
from servedby.dialects.captures import read_capture
from servedby.dialects.catalogue import Catalogue, read_catalogue
from servedby.dialects.long_requests import LongRequests
from servedby.dialects.reading import Reading
from servedby.identity.readings import identity_of
from servedby.spans.reading import read_span
from servedby.spans.span import Span
from servedby.text.templates import template_of
from servedby.upstream.faults import faults_of


class ExchangeParser:
    def __init__(self, setting: Setting, linker: ConversationLinker) -> None:
        self._setting = setting
        self._linker = linker
        self.long_requests = LongRequests()

    def __call__(self, capture: Capture | Span) -> ParsedExchange | Catalogue | None:
        read = self.read(capture)
        return self.place(read) if isinstance(read, Reading) else read

    def read(self, capture: Capture | Span) -> Reading | Catalogue | None:
        hasher = self._setting.hasher
        if isinstance(capture, Span):
            return read_span(capture, hasher)
        return read_capture(capture, hasher, self.long_requests) or read_catalogue(capture, hasher)

    def place(self, reading: Reading) -> ParsedExchange:
        """Give it each reading once, and in order: it remembers conversations."""
        setting, exchange, system = self._setting, reading.exchange, reading.request.system
        if not exchange.app:
            exchange.app = app_of(reading, setting.app_sources, has_login=setting.has_login)
        exchange.identity = identity_of(reading, setting.models, setting.hosts)
        exchange.prompt_hash = setting.hasher(template_of(system), digits=8) if system else None
        lineage, faults = self._linker.trace(reading), faults_of(reading)
        exchange.cost_usd = setting.prices.of_exchange(exchange, reading.extras)
        exchange.conversation = lineage.conversation
        exchange.faults = tuple(fault for fault, happened in faults.items() if happened)
        return ParsedExchange(reading, lineage, faults, setting)
