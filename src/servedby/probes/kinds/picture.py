"""A question about a picture that we draw, which shows whether pictures reach the model."""

import base64
import re
import struct
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from servedby.config.probes import Probes
from servedby.core.comparisons import Comparison, Different, Same, TooLittle
from servedby.core.phrases import phrase
from servedby.core.words import Fault, Kind
from servedby.dialects.probing import Feature, Question
from servedby.dialects.reading import Reading
from servedby.messages import say
from servedby.probes.kinds.base import Answered, ProbeKind, Tallies, whole_answer
from servedby.probes.wording import Wording
from servedby.stats.splits import Answers
from servedby.upstream.caller import Caller
from servedby.upstream.faults import faults_of
from servedby.upstream.quirks import rejection_in
from servedby.upstream.routes import Route

COLOURS = {
    "red": (230, 0, 0),
    "green": (0, 170, 0),
    "blue": (0, 0, 230),
    "yellow": (255, 235, 0),
    "black": (0, 0, 0),
    "white": (255, 255, 255),
}
_STRIPES = 4
_SIDE_PIXELS = 448
_COLOUR = re.compile(rf"\b({'|'.join(COLOURS)})\b")
_SEES_NONE = re.compile(
    r"^\W*none\b|\bno (image|picture)|(n['’]t|not|unable to) (see|view) (an?y?|the) (image|picture)"
)
_ABOUT_PICTURES = re.compile(r"(?i)image|vision|multi-?modal|图片|图像")
_SEEN, _DROPPED, _MISREAD, _REFUSED = "seen", "dropped", "misread", "refused"


@dataclass(frozen=True)
class PictureQuestion(ProbeKind):
    name = "picture"
    colours: Sequence[str] = ()

    def cells_for(self, route: Route) -> Mapping[str, Question]:
        return self.cells if Feature.PICTURE in route.features else {}

    async def ask(self, cell: str, caller: Caller) -> Answered:
        answered = await super().ask(cell, caller)
        if answered.reading and answered.problem and _is_refused(answered.reading):
            return Answered(answered.reading, _REFUSED, answered.problem, say(answered.problem))
        return answered

    def categorise(self, cell: str, reading: Reading) -> str:
        answer = whole_answer(reading).lower()
        if list(dict.fromkeys(_COLOUR.findall(answer))) == list(self.colours):
            return _SEEN
        # A wrong answer alone proves nothing: a weak model can miscount stripes.
        is_unbilled = faults_of(reading).get(Fault.IMAGE_DROPPED)
        return _DROPPED if is_unbilled or _SEES_NONE.search(answer) else _MISREAD

    def compare(
        self, baseline: Tallies, rounds: Sequence[Answers], log_threshold: float
    ) -> Comparison:
        [result] = rounds[-1].values()
        what = phrase(f"picture.{result}")
        if result == _DROPPED:
            return Different(what, Kind.PROTOCOL_FAULT, change_score=1.0)
        return TooLittle(what) if result == _MISREAD else Same(what, change_score=0.0)


def _is_refused(reading: Reading) -> bool:
    """Servers say so with a 400, a 404 or even a 500."""
    is_about_it = _ABOUT_PICTURES.search(reading.reply.error_message) is not None
    return is_about_it or rejection_in(reading) is not None


def build(settings: Probes, wording: Wording) -> PictureQuestion:
    colours = sorted(COLOURS, key=lambda _: wording.rng.random())[:_STRIPES]
    picture = base64.b64encode(striped_png(colours)).decode()
    question = Question(wording.one("picture"), None, 48, 0.0, Feature.PICTURE, picture=picture)
    return PictureQuestion({"stripes": question}, baseline_rounds=0, colours=colours)


def striped_png(colours: Sequence[str]) -> bytes:
    """A square of upright stripes."""

    def chunk(kind: bytes, data: bytes) -> bytes:
        checked = kind + data
        return struct.pack(">I", len(data)) + checked + struct.pack(">I", zlib.crc32(checked))

    width = _SIDE_PIXELS // len(colours)
    row = b"\0" + b"".join(bytes(COLOURS[each]) * width for each in colours)
    header = struct.pack(">IIBBBBB", width * len(colours), _SIDE_PIXELS, 8, 2, 0, 0, 0)
    pixels = zlib.compress(row * _SIDE_PIXELS, 9)
    parts = (chunk(b"IHDR", header), chunk(b"IDAT", pixels), chunk(b"IEND", b""))
    return b"\x89PNG\r\n\x1a\n" + b"".join(parts)
