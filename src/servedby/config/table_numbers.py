"""Numbers as spreadsheets write them: 1E+03, 1,000, 1 000, 3,5 and the like."""

import re
from collections.abc import Iterable
from decimal import Decimal

_DRESS = re.compile(r"^'|[$€£¥]|(?<=\d)[\s'\u2019](?=\d{3}(?!\d))")
_NEGATIVE = re.compile(r"^\((.+)\)$|^(.+)-$")
# Chinese keyboards type full-width forms. NFKC would also make 102 of ten squared.
_PLAIN = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {0x2212: ord("-")}
_WRITTEN = {
    mark: re.compile(
        rf"[-+]?(?=[{mark}]?\d)(?:[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+|\d*)"
        rf"(?:[{mark}]\d*)?(?:e[-+]?\d{{1,3}})?"
    )
    for mark, group in (".,", ",.")
}


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The one that a table's numbers leave no doubt about, if there is one."""
    marks = {next(iter(own)) for cell in cells if len(own := _readings(cell)) == 1}
    return marks.pop() if len(marks) == 1 else None


def plain_number(cell: str, mark: str | None, *, is_whole: bool) -> str:
    """What is no number stays as it is, for the model's check to refuse."""
    readings = _readings(cell)
    if not readings:
        return cell
    if len(set(readings.values())) == 1:
        number = next(iter(readings.values()))
    elif is_whole:  # Nobody gives a count to three decimal places.
        number = max(readings.values(), key=abs)
    elif mark or "," not in cell:
        number = readings[mark or "."]
    else:
        options = " or ".join(f"{each:f}" for each in readings.values())
        raise ValueError(f"{cell} can be read in two ways; write {options}")
    return f"{number:f}"


def _readings(cell: str) -> dict[str, Decimal]:
    """Its value under each decimal mark that it could have been written with."""
    text = _DRESS.sub("", cell.translate(_PLAIN)).strip().lower()
    text = _NEGATIVE.sub(r"-\1\2", text)
    return {
        mark: Decimal(text.replace("," if mark == "." else ".", "").replace(mark, "."))
        for mark, pattern in _WRITTEN.items()
        if pattern.fullmatch(text)
    }
