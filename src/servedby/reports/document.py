"""A report before it has a format, and its two formats for files. All of its strings are text."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from jinja2 import Environment, PackageLoader

from servedby.core.phrases import Language
from servedby.text.markup import markdown_table, markdown_text


@dataclass(frozen=True, slots=True)
class Heading:
    text: str
    level: int
    tone: str = ""
    """A verdict or severity, for its colour."""


@dataclass(frozen=True, slots=True)
class Paragraph:
    text: str


@dataclass(frozen=True, slots=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True, slots=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


type Block = Heading | Paragraph | Bullets | Table


def masked(block: Block, names: Collection[str]) -> Block:
    def mask(text: str) -> str:
        return re.sub("|".join(map(re.escape, names)), "••••", text) if names else text

    match block:
        case Heading(text) | Paragraph(text):
            return replace(block, text=mask(text))
        case Bullets(items):
            return Bullets([mask(item) for item in items])
        case Table(header, rows):
            return Table(header, [[mask(cell) for cell in row] for row in rows])


def as_markdown(blocks: Sequence[Block]) -> str:
    def render(block: Block) -> str:
        match block:
            case Heading(text, level):
                return f"{'#' * level} {markdown_text(text)}"
            case Paragraph(text):
                return markdown_text(text)
            case Bullets(items):
                return "\n".join(f"- {markdown_text(item)}" for item in items)
            case Table(header, rows):
                return markdown_table([header, *rows])

    return "\n\n".join(map(render, blocks)) + "\n"


def as_html(blocks: Sequence[Block], language: Language) -> str:
    templates = Environment(loader=PackageLoader(__package__, "."), autoescape=True)
    return templates.get_template("report.html").render(blocks=blocks, language=language)
