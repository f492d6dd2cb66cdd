"""Canaries on llama.cpp, and similarity by real embeddings."""

import json

import pytest

from tests.support import needs, wire
from tests.support.llama import ALIAS, LlamaServer

pytestmark = pytest.mark.real_model


def test_the_smoke_suite_runs_on_a_real_model_with_its_embeddings(installation):
    model, embedder = LlamaServer(installation), LlamaServer(installation)
    model.load("135M-Q8_0")
    embedder.load("135M-Q8_0", "--embeddings", "--pooling", "mean", "--ubatch-size", "2048")
    embeddings = {"base_url": embedder.url, "model": ALIAS}
    installation.configure({"probes": {"canary": {"embeddings": embeddings}}})

    for _ in range(2):
        [record] = installation.rows(
            "canary", "--suite", "smoke", "--base-url", model.url, "--model", ALIAS
        )

    assert (record["verdict"], record["answers"], record["errors"]) == ("learning", 4, 0)
    assert record["similarity_method"] == ALIAS
    assert record["similarity"] > 0.9


def test_a_local_model_sees_meaning_where_ngrams_see_spelling(installation, plain_upstream):
    suite = installation.folder / "suite.json"
    suite.write_text(json.dumps([{"id": "a", "prompt": "Describe it.", "keywords": ["car"]}]))

    def similarities(model):
        found = []
        for text in ("The car is fast.", "That automobile moves quickly.", "The cat is fat."):
            plain_upstream.answer = lambda _, text=text: wire.chat_answer(model, text)
            flags = ["--suite", suite, "--base-url", plain_upstream.url, "--model", model]
            for _ in range(1 if found else 5):
                [record] = json.loads(f"[{installation.invoke('canary', *flags, '--json').stdout}]")
            found.append(record["similarity"])
        return found[1:]

    paraphrase, lookalike = similarities("by-spelling")
    assert paraphrase < 0.3 < lookalike

    local = {"model": str(needs.real_part("embedder"))}
    installation.configure({"probes": {"canary": {"embeddings": local}}})
    paraphrase, lookalike = similarities("by-meaning")
    assert paraphrase > 0.6 > lookalike
