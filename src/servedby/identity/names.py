"""Parses a model name into family, generation, size and snapshot, by rule and not by list."""

import re
from dataclasses import dataclass
from functools import lru_cache

from servedby.identity import lexicon

_MONTH, _DAY = r"(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_SNAPSHOT = re.compile(
    rf"""-(
        20\d\d-?{_MONTH}-?{_DAY}    # 2024-08-06, 20240806
        | {_MONTH}-20\d\d           # 08-2024
        | \d\d-{_MONTH}-{_DAY}      # 24-08-06
        | {_MONTH}-{_DAY}           # 05-20
        | \d{{6}} | \d{{4}} | 0\d\d # 250615, 0613 or 2411, 002
    )(?:-v\d+)?(?=-|$)""",
    re.VERBOSE,
)
# Quantization, context length, active parameters and number of experts.
_PACKAGING = re.compile(
    r"-(?:i?q\d(?:-[01kmslx]+)*|(?:nv|mx)?(?:b?f|fp|int)\d+|\d+-?bit|awq|gptq|qat|ud"
    r"|\d+k|\dm|a\d+b|\d+e)(?=-|$)"
)
_PARAMETERS = re.compile(r"-e?(?:(\d+)x)?(\d+(?:\.\d+)?)([mbt])(?=-|$)")
_BILLIONS = {"m": 0.001, "b": 1.0, "t": 1000.0}
_VERSION = re.compile(r"([a-z]?)(\d{1,2}(?:\.\d{1,2})*)([a-z]?)")
_SIZE_MARK = "#"


@dataclass(frozen=True, slots=True)
class ModelName:
    family: str
    generation: tuple[int, ...]
    tier: float | None
    """0 is the plain model; None if the name has no word for its size."""
    billions: float | None
    lines: frozenset[str]
    codenames: frozenset[str]
    """Words that we do not know: a new tier, or someone's own label."""
    snapshot: str | None
    preview: bool
    fine_tune: str | None
    """The id of a customer's own training of it."""

    @property
    def vendor(self) -> str | None:
        return lexicon.VENDORS.get(self.family)

    @property
    def is_closed(self) -> bool:
        """Its weights are not published. Open models borrow these names: gpt-oss, gpt-j."""
        is_borrowed = (
            self.billions or self.lines & {"oss", "distill"} or "distilled" in self.codenames
        )
        if is_borrowed or self.family not in lexicon.CLOSED_FROM:
            return False
        first = lexicon.CLOSED_FROM[self.family]
        return self.generation >= first and bool(self.generation or self.tier is not None)

    @property
    def has_size(self) -> bool:
        return self.tier is not None or self.billions is not None


def spelling(name: str) -> str:
    """The name without its path, case and punctuation."""
    return re.sub(r"[\W_]", "", _last_segment(name))


@lru_cache(maxsize=4096)
def is_router(name: str) -> bool:
    words = re.split(r"[\W_]+", name.lower())
    return spelling(name) == "auto" or "router" in words


@lru_cache(maxsize=4096)
def parse_name(name: str) -> ModelName:
    base, fine_tune = _split_fine_tune(_last_segment(name))
    text = _PACKAGING.sub("", "-" + _normalised(base))
    for phrase, meaning in lexicon.SIZE_PHRASES.items():
        text = text.replace(phrase, meaning)
    snapshot = billions = None
    if found := _SNAPSHOT.search(text):
        snapshot = _digits_year_first(found[1])
        text = _SNAPSHOT.sub("", text)
    if found := _PARAMETERS.search(text):
        billions = int(found[1] or 1) * float(found[2]) * _BILLIONS[found[3]]
        text = _PARAMETERS.sub(f"-{_SIZE_MARK}", text)
    family, tokens = _split_family([lexicon.SYNONYMS.get(t, t) for t in text.split("-") if t])
    generation, series, words = _split_generation(family, tokens)
    tiers = lexicon.TIERS | lexicon.FAMILY_TIERS.get(family, {})
    known = tiers.keys() | lexicon.LINES | lexicon.FILLER | {family, _SIZE_MARK}
    return ModelName(
        family=family,
        generation=generation,
        tier=_tier([tiers[word] for word in words if word in tiers]),
        billions=billions,
        lines=lexicon.LINES.intersection(words) | series,
        codenames=frozenset(w for w in words if w not in known and not _VERSION.fullmatch(w)),
        snapshot=snapshot,
        preview=not lexicon.PREVIEW.isdisjoint(words),
        fine_tune=fine_tune,
    )


def _last_segment(name: str) -> str:
    return name.strip().lower().rstrip("/").rpartition("/")[2].removesuffix(".gguf")


def _split_fine_tune(text: str) -> tuple[str, str | None]:
    """OpenAI and Mistral write ft:BASE:ORGANISATION:SUFFIX:ID, and Azure BASE.ft-ID."""
    found = re.fullmatch(r"ft:([^:]+):?(.*?)(?::ckpt-step-\d+)?", text) or re.fullmatch(
        r"(.+?)[.:]ft-(.+)", text
    )
    return (found[1], found[2]) if found else (text, None)


def _normalised(text: str) -> str:
    # Bedrock's region and vendor come first, unless the vendor is the family (deepseek.r1).
    bare = re.sub(r"^(?:[a-z][a-z0-9-]*\.)+(?=[a-z]{3})", "", text)
    text = re.sub(r"(?<=\d)p(?=\d)", ".", bare)  # Fireworks writes 3.1 as 3p1.
    text = re.sub(r"(?<=\d):0$|:(?!e?\d|latest)[a-z-]+$", "", text)  # :0, and :free or :groq
    text = re.sub(r"[^\w.]+|_|(?<!\d)\.|\.(?!\d)", "-", text)
    return re.sub(r"(?<=[a-z]{3})(?<!-int)(?<!xfp|vfp)(?=\d)", "-", text)  # llama3, qwen2.5


def _digits_year_first(snapshot: str) -> str:
    return re.sub(r"^(\d\d)-(20\d\d)$", r"\2\1", snapshot).replace("-", "")


def _split_family(tokens: list[str]) -> tuple[str, list[str]]:
    for index, token in enumerate(tokens):
        if re.fullmatch(r"o\d", token):
            return "o", [token[1:], *tokens[index + 1 :]]
        if token in lexicon.VENDORS and token != "o":
            return token, tokens[index + 1 :]
    for index, token in enumerate(tokens):
        if token not in lexicon.FILLER:
            return token, tokens[index + 1 :]
    return "", []


def _split_generation(
    family: str, tokens: list[str]
) -> tuple[tuple[int, ...], frozenset[str], list[str]]:
    """The first run of numbers, any letters fixed to it (R1, 4.5V), and the other tokens."""
    for start, token in enumerate(tokens):
        found = _VERSION.fullmatch(token)
        # A bare number after the size is a revision: gpt-oss-120b-1.
        if not found or (_SIZE_MARK in tokens[:start] and not found[1]):
            continue
        prefix, number, suffix = found.groups()
        parts, end = number.split("."), start + 1
        if len(parts) == 1 and not suffix and re.fullmatch(r"\d\d?", "".join(tokens[end:][:1])):
            parts, end = [number, tokens[end]], end + 1
        if family in lexicon.VENDORS and len(number) == 2 and number >= "20":
            parts = list(number)  # Some hosts drop the dot: gpt-35-turbo.
        if family == "gpt" and suffix == "o":
            parts, suffix = [*parts, "0", "1"], ""  # 4o came between 4 and 4.1.
        generation = [int(part) for part in parts]
        while len(generation) > 1 and not generation[-1]:
            generation.pop()
        series = frozenset({prefix.replace("v", ""), suffix}) - {""}
        return tuple(generation), series, tokens[:start] + tokens[end:]
    return (), frozenset(), tokens


def _tier(ranks: list[int]) -> float | None:
    # A second size word refines the first: flash-lite is below flash, and above nano.
    return ranks[0] + sum(ranks[1:]) / 4 if ranks else None
