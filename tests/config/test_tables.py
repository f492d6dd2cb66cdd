"""A canary suite as a spreadsheet saves it."""

import pytest

from servedby.core.errors import SetupError
from servedby.probes.canary.suite import load_suite
from tests.support import wire


@pytest.fixture
def read(tmp_path):
    def first_item(titles, *rows):
        lines = [f"id;prompt;expected;{titles}", *(f"{n};p;x;{row}" for n, row in enumerate(rows))]
        (tmp_path / "s.csv").write_text("\n".join(lines), encoding="utf-8")
        return load_suite(tmp_path / "s.csv", wire.HASHER).items["0"]

    return first_item


@pytest.mark.parametrize("title", ["max tokens", "Max-Tokens", "maxTokens", "MAX\xa0TOKENS:"])
def test_spellings_of_a_header(read, title):
    assert read(title, "9").max_tokens == 9


@pytest.mark.parametrize(
    "cell", ["1E+03", "1.00E+03", "1,00E+03", "1000.0", "1,000", "1.000", "1\u202f000", "'1000"]
)
def test_spellings_of_a_count(read, cell):
    assert read("max_tokens", cell).max_tokens == 1000


@pytest.mark.parametrize(
    ("cells", "number"),
    [
        (["3,5"], 3.5),
        (["(3.25)"], -3.25),
        (["3.25-"], -3.25),
        (["\uff11\uff12\uff0e\uff15"], 12.5),
        (["0,125"], 0.125),
        (["\u22122.5E-03"], -0.0025),
        (["$1,234.50"], 1234.5),
        (["1.234.567,5 €"], 1234567.5),
        (["1.234"], 1.234),
        (["1.234", "2,5"], 1234),
        (["1,234", "2,5"], 1.234),
        (["1,234", "2.5"], 1234),
    ],
)
def test_a_number_is_read_by_the_tables_decimal_mark(read, cells, number):
    assert read("number", *cells).number == number


@pytest.mark.parametrize(
    ("title", "cell", "message"),
    [
        ("number", "1,234", "line 2: number: 1,234 can be read in two ways; write 1234 or 1.234"),
        ("number", "10²", "line 2: .*number"),
        ("number", "50%", "line 2: .*number"),
        ("max tokens", "1.5", "line 2: .*max_tokens"),
        ("keywrods", "a", "line 1: .*did you mean keywords"),
        ("regexp", "a", "did you mean regex"),
        ("Expected answer", "a", "did you mean expected"),
        ("grader", "a", "did you mean grader_prompt"),
        ("max tokens;max_tokens", "1;2", "two columns named max_tokens"),
        (";", "a", "line 2: more cells than columns"),
    ],
)
def test_what_would_change_a_check_is_refused(read, title, cell, message):
    with pytest.raises(SetupError, match=message):
        read(title, cell)


def test_notes_are_skipped_and_any_other_column_is_named(read, caplog):
    item = read("Remarks;备注;prompt notes;# regex;Match;pattern", "a;b;c;(;Last line;d")

    assert (item.given, item.match) == (["expected"], "last_line")
    assert [each.partition(": ")[2] for each in caplog.messages] == [
        "column 9, 'pattern', is ignored."
    ]
