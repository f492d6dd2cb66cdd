"""Banks as files: ours, one-word counts with their prompts, and ModelTrace's reference files."""

import hashlib
from collections import Counter
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, NonNegativeInt

from servedby.config.documents import read_document
from servedby.core.errors import SetupError
from servedby.dialects.fields import as_label
from servedby.probes.kinds.base import UnusableError
from servedby.probes.kinds.numbers import as_category
from servedby.probes.kinds.words import read_prompts
from servedby.store.banks import Bank, BankPrompt
from servedby.text.answers import first_word

_MIN_LISTS = 2


class _Counts(BaseModel):
    model: str
    counts: dict[str, dict[str, NonNegativeInt]]


class _Trace(BaseModel):
    model_config = ConfigDict(protected_namespaces=())

    model_id: str
    prompt: str
    system_prompt: str | None = None
    text: str | None = None
    strict_valid: bool = True


def read_bank(path: Path, prompts: Path | None, name: str) -> tuple[Bank, int]:
    """The bank, and how many of the file's answers were not fit for it."""
    first = next(iter(read_document(path, list[dict[str, Any]], if_empty=[], lines=True)), {})
    if "model_id" in first:
        bank, skipped = _from_traces(
            read_document(path, list[_Trace], if_empty=[], lines=True), name
        )
    elif "counts" in first:
        if prompts is None:
            raise SetupError(f"{path} has counts without their prompts. Add --prompts FILE.")
        rows = read_document(path, list[_Counts], if_empty=[], lines=True)
        bank, skipped = _from_counts(rows, prompts, name)
    elif "models" in first:
        bank, skipped = _checked(read_document(path, list[Bank], if_empty=[], lines=True)[0], name)
    else:
        raise SetupError(
            f"{path} is no bank. Its lines need `model` and `counts`, or `model_id`, `prompt` and "
            "`text`; or it comes from `servedby bank export`."
        )
    bank.models = {
        as_label(model) or "unnamed": counts
        for model, counts in bank.models.items()
        if sum(map(len, counts.values())) >= (_MIN_LISTS if bank.kind == "numbers" else 1)
    }
    if not bank.models:
        raise SetupError(f"{path}: no model has enough usable answers to the prompts given.")
    return bank, skipped


def _from_counts(rows: list[_Counts], prompts: Path, name: str) -> tuple[Bank, int]:
    questions = {cell: BankPrompt(q.prompt, q.system) for cell, q in read_prompts(prompts).items()}
    bank = Bank(name, "words", questions)
    for row in rows:
        for cell, counts in row.counts.items():
            known = bank.models.setdefault(row.model, {})
            known[cell] = dict(Counter(known.get(cell)) + Counter(counts))
    return _checked(bank, name)


def _from_traces(rows: list[_Trace], name: str) -> tuple[Bank, int]:
    bank, invalid = Bank(name, "numbers", {}), sum(not row.strict_valid for row in rows)
    for row in filter(lambda row: row.strict_valid, rows):
        prompt = BankPrompt(row.prompt, row.system_prompt or None)
        cell = hashlib.sha256(ascii([prompt.system, prompt.prompt]).encode()).hexdigest()[:10]
        bank.prompts[cell] = prompt
        bank.models.setdefault(row.model_id, {}).setdefault(cell, {})[row.text or ""] = 1
    bank, skipped = _checked(bank, name)
    return bank, invalid + skipped


def _checked(raw: Bank, name: str) -> tuple[Bank, int]:
    """Reduce every answer just as a probe's would be, and keep those that have a prompt."""
    bank, skipped = Bank(name, raw.kind, raw.prompts), 0
    for model, cells in raw.models.items():
        for cell, counts in cells.items():
            kept: Counter[str] = Counter()
            for answer, count in counts.items():
                try:
                    prompt = raw.prompts[cell].prompt
                    is_word = raw.kind == "words"
                    kept[first_word(answer) if is_word else as_category(answer, prompt)] += count
                except (KeyError, UnusableError):
                    skipped += count
            if kept := +kept:
                bank.models.setdefault(model, {})[cell] = dict(kept)
    return bank, skipped


def merged(old: Bank | None, new: Bank) -> Bank:
    """A model that both have is taken from the new one."""
    if old is None:
        return new
    clash = old.kind != new.kind or any(old.prompts.get(c, p) != p for c, p in new.prompts.items())
    if clash:
        raise SetupError(f"The bank {old.name} has other prompts. Choose another with --bank NAME.")
    return Bank(old.name, old.kind, old.prompts | new.prompts, old.models | new.models)
