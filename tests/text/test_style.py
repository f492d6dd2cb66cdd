"""Stored baselines hold these counts, so the quick ways must count as the plain patterns do."""

import re
from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from servedby.text.prompts import traits_of
from servedby.text.style import Answer, style_of, turns_of_phrase
from servedby.text.templates import limits_in
from servedby.text.words import words_and_numbers_of, words_of

PIECES = [*"aZ1٣😀_é模#*-:：.。!?($\\`> \n\ud800", "\n\n", "# ", "- ", "1. ", "a. ", "**", "```"]
PIECES += ["word", "http://"]
texts = st.lists(st.sampled_from(PIECES), max_size=30).map("".join)
BY_LINE = {
    "first-level headings": r"^# ",
    "numbered headings": r"^#+ \W*\d",
    "headings with no gap below": r"^#.*\n[^\n]",
    "bold lines": r"^\*\*.*\*\*:? *$",
    "dash bullets": r"^- ",
    "numbered items": r"^\d+[.)] ",
    "items that open in bold": r"^ *(?:[-*]|\d+\.) \*\*",
    "items with a gap above": r"\n\n(?:[-*]|\d+\.) ",
    "lists with no gap above": r":\n(?:[-*]|1\.) ",
    "quotations": r"^> ",
    "items without a full stop": r"^ *(?:[-*]|\d+\.) .*\w *$",
    "trailing spaces": r" $",
    "lines ending in a colon": r"[:：] *$",
    "lines ending in a full stop": r"[.。] *$",
    "blank lines": r"\n\n",
}
BY_CHARACTER = {
    "bold text": r"\*\*",
    "colons inside bold text": r":\*\*",
    "question marks": r"[?？]",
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
    style, pieces = style_of(Answer(text)), turns_of_phrase(Answer(text))
    text = re.sub(r"(?s)```.*?(?:```|\Z)", "\n", text)
    for patterns, whole in ((BY_LINE, style["lines"]), (BY_CHARACTER, len(text) + 1)):
        for name, pattern in patterns.items():
            share = len(re.findall(pattern, text, re.MULTILINE)) / whole
            assert style.get(name, 0) == float(f"{share:.3g}"), name
    endings = Counter(re.findall(r"\w{1,3}[.!?:。！？]", text))
    assert list(pieces["sentence endings"].items()) == list(endings.items())
    endings = Counter(word[-2:] for word in words_of(text) if len(word) > 2)
    assert list(pieces["word endings"].items()) == list(endings.items())


@settings(max_examples=300, deadline=None)
@given(st.text(st.characters(max_codepoint=127) | st.sampled_from("İé’٣模ー。ก\xa0\x85\ud800😀")))
def test_words_are_split_as_the_plain_patterns_split_them(text):
    spaceless = "\u0e01-\u0e5b\u3041-\u9fff"
    letters = rf"[\u0e01-\u0e5b\u3041-\u30fa\u4e00-\u9fff]|[^\W\d_{spaceless}]+"

    assert words_of(text) == re.findall(letters, text.lower())
    assert words_and_numbers_of(text) == re.findall(
        rf"[{spaceless}]|[^\W{spaceless}]+", text.lower()
    )


@settings(max_examples=300, deadline=None)
@given(
    st.lists(st.sampled_from([*"a1+%;_ 字(=>-</", "12345", "()", "->", "code", "c#", "word"])).map(
        "".join
    )
)
def test_a_prompt_is_read_as_the_plain_patterns_read_it(text):
    traits = traits_of(text)
    arithmetic = len(re.findall(r"\d+|[+%=]", text)) / (len(text) + 1)

    assert traits.get("arithmetic", 0) == float(f"{arithmetic:.3g}")
    assert traits.get("source code", 0) == len(
        re.findall(r"; *$|\w\(\)|[a-z]_[a-z]|==|=>|->|</\w", text)
    )
    assert traits.get("talk of programming", 0) == len(set(re.findall(r"\bcode\b|\bc#", text)))
    assert limits_in(text) == re.findall(r"\b\d{1,5} ?word|\d{1,5} ?字", text)
