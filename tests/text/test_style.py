"""Stored baselines hold these counts, so the quick ways must count as the plain patterns do."""

import re
from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from servedby.checks.drift.words import tokens_of
from servedby.text.prompts import traits_of
from servedby.text.style import style_of, turns_of_phrase
from servedby.text.templates import limits_in
from servedby.text.words import words_of

PIECES = [*"aZ1٣😀_é模#*-:.。!($\\ \n", "\n\n", "# ", "- ", "a. ", "**", "word", "http://"]
texts = st.lists(st.sampled_from(PIECES), max_size=30).map("".join)
BY_LINE = {
    "first-level headings": r"^# ",
    "numbered headings": r"^#+ \W*\d",
    "headings with no gap below": r"^#.*\n[^\n]",
    "bold lines": r"^\*\*.*\*\*:? *$",
    "items without a full stop": r"^ *(?:[-*]|\d+\.) .*\w *$",
    "trailing spaces": r" $",
    "lines ending in a colon": r"[:：] *$",
    "lines ending in a full stop": r"[.。] *$",
    "blank lines": r"\n\n",
}
BY_CHARACTER = {
    "bold text": r"\*\*",
    "full stops": r"[.。]",
    "sentences within a line": r"[^\W\d][.。] \w",
    "brackets with no space before": r"\w\(",
    "LaTeX": r"\\[(\[]|\$\$",
    "links": r"https?://",
    "digits": r"\d",
    "capitals": r"[A-Z]",
    "emoji": "😀",
}


@settings(max_examples=300, deadline=None)
@given(texts)
def test_habits_are_counted_as_the_plain_patterns_count_them(text):
    style = style_of(text)
    for patterns, whole in ((BY_LINE, style["lines"]), (BY_CHARACTER, len(text) + 1)):
        for name, pattern in patterns.items():
            share = len(re.findall(pattern, text, re.MULTILINE)) / whole
            assert style.get(name, 0) == float(f"{share:.3g}"), name
    endings = Counter(re.findall(r"\w{1,3}[.!?:。！？]", text))
    assert list(turns_of_phrase(text)["sentence endings"].items()) == list(endings.items())


def test_ascii_is_split_as_other_text_is():
    text = " ".join(f"a{chr(code)}B" for code in range(128))
    for split in (words_of, tokens_of):
        assert [*split(text), "é"] == split(f"{text} é")


@settings(max_examples=300, deadline=None)
@given(
    st.lists(st.sampled_from([*"a1+%;_ 字", "12345", "()", "->", "code", "c#", "word"])).map(
        "".join
    )
)
def test_a_prompt_is_read_as_the_plain_patterns_read_it(text):
    traits = traits_of(text)
    arithmetic = len(re.findall(r"\d+|[+%]", text)) / (len(text) + 1)

    assert traits.get("arithmetic", 0) == float(f"{arithmetic:.3g}")
    assert traits.get("source code", 0) == len(re.findall(r"; *$|\w\(\)|[a-z]_[a-z]|->", text))
    assert traits.get("talk of programming", 0) == len(set(re.findall(r"\bcode\b|\bc#", text)))
    assert limits_in(text) == re.findall(r"\b\d{1,5} ?word|\d{1,5} ?字", text)
