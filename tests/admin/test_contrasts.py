from dataclasses import asdict

import pytest
from jinja2 import Environment, nodes

from servedby.admin import contrasts as module
from servedby.admin.contrasts import contrasts
from servedby.core.phrases import Phrase, phrase, verbatim
from servedby.messages.catalogue import entries

NOT_NUMBERS = {
    "asked": "Hi",
    "token": "a",
    "lost": ["7"],
    "plainest": {"feature": "refusals", "before": 0.1, "after": 0.4},
    "changes": [{"habit": "thinking", "usual": 0.9, "count": 1, "turns": 10}],
}


@pytest.mark.parametrize("language", ["en", "zh"])
@pytest.mark.parametrize("code", module._READERS)
def test_a_picture_needs_no_figure_that_its_sentence_does_not(code, language):
    """A stored finding is only sure to have those."""
    names = Environment().parse(entries()[code]["en"]).find_all(nodes.Name)
    params = {each.name: NOT_NUMBERS.get(each.name, 3) for each in names}

    [drawn] = contrasts(Phrase(code, params), language)

    assert drawn["label"].isascii() == (language == "en")


def test_figures_are_found_inside_a_stored_phrase():
    inner = phrase("cache.collapse", before=0.9, after=0.1)

    [drawn] = contrasts(phrase("round.not_yet_over", what=asdict(inner)), "en")

    assert (drawn["before"], drawn["after"], drawn["unit"]) == (0.9, 0.1, "share")
    assert contrasts(verbatim("From an earlier release"), "en") == []
