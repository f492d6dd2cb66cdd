import itertools
import json
import random
import re
from contextlib import closing

import pytest
from aiohttp import web

from tests.support import wire
from tests.support.models import Endpoint, numbers_of
from tests.support.upstream import Upstream
from tests.support.waiting import free_port

MODEL = "gpt-6-astra"


@pytest.fixture
def reference():
    with closing(Upstream()) as upstream:
        upstream.answer = Endpoint(rng=random.Random(1))
        yield ["--reference-url", upstream.url]


@pytest.fixture
def audit(installation, plain_upstream):
    def audit(*flags, model=MODEL, **cheats):
        if "answer" in cheats:
            plain_upstream.answer = cheats["answer"]
        else:
            plain_upstream.answer = Endpoint(rng=random.Random(2), **cheats)
        plain_upstream.seen.clear()
        endpoint = ["--base-url", plain_upstream.url, "--model", model]
        result = installation.invoke("audit", *endpoint, *flags, "--json")
        report = json.loads(result.stdout)
        assert report["calls"] == len(plain_upstream.seen)
        report["kinds"] = [finding["kind"] for finding in report["findings"]]
        return result.exit_code, report["verdict"], report

    return audit


@pytest.fixture
def enrol(installation, plain_upstream):
    def enrol(kind, *models):
        for model in models:
            plain_upstream.answer = Endpoint(model, rng=random.Random(model))
            endpoint = ["--base-url", plain_upstream.url, "--model", model]
            assert installation.invoke("bank", "enroll", *endpoint, "--kind", kind).exit_code == 0

    return enrol


def test_an_honest_endpoint_matches_its_reference_within_the_calls_allowed(audit, reference):
    code, verdict, report = audit(*reference, "--max-calls", 110)

    assert (code, verdict, report["findings"], report["calls"]) == (0, "match", [], 110)
    assert [each["probe"] for each in report["probes"]] == [
        *("tokens", "protocol", "picture", "logprobs", "numbers", "words")
    ]


@pytest.mark.parametrize("only", ["words", "numbers", "logprobs"])
def test_a_reseller_of_another_model_fails_against_the_reference(audit, reference, only):
    """Field case 8."""
    code, verdict, report = audit(*reference, "--only", only, weights="cheap")

    assert (code, verdict, report["kinds"]) == (1, "changed", ["fingerprint_changed"])
    assert report["calls"] <= 40


@pytest.mark.parametrize(
    ("pictures", "kinds"),
    [
        ("sees", []),
        (400, []),
        ("misreads", []),
        ("drops", ["protocol_fault"]),
        ("drops and bills", ["protocol_fault"]),
    ],
)
def test_a_picture_that_never_reaches_the_model_is_a_fault(audit, pictures, kinds):
    """Field case 30."""
    code, _, report = audit("--only", "picture", pictures=pictures)

    assert (code, report["kinds"], report["calls"]) == (len(kinds), kinds, 1)


@pytest.mark.parametrize("status", [404, 500])
def test_an_audit_goes_on_after_a_picture_is_refused(audit, reference, status):
    code, verdict, report = audit(*reference, "--max-calls", 110, pictures=status)

    assert (code, verdict, report["not_checked"]) == (0, "match", [])


def test_a_model_that_may_read_only_text_is_shown_no_picture_unasked(audit):
    code, _, report = audit(model="qwen3-32b", pictures="drops")

    assert code == 0
    assert "picture" not in [each["probe"] for each in report["probes"]]


def test_without_a_reference_that_reseller_is_unverified_and_never_genuine(audit):
    """Field case 8."""
    assert audit(weights="cheap")[:2] == (0, "learning")


def test_equal_token_counts_verify_nothing(audit, reference):
    code, verdict, report = audit(*reference, "--only", "tokens", weights="its small sibling")
    assert (code, verdict) == (0, "learning")
    assert "which a vendor's models share" in report["probes"][0]["detail"]

    # The probes that could tell are the ones that the allowance does not reach.
    code, verdict, report = audit(*reference, "--max-calls", 9, weights="its small sibling")
    assert (code, verdict) == (3, "invalid")
    assert {each["probe"]: each["reason"] for each in report["not_checked"]} == dict.fromkeys(
        ("picture", "logprobs", "numbers", "words"), "--max-calls is spent"
    )


@pytest.mark.parametrize("weights", [MODEL, "cheap"])
@pytest.mark.parametrize("only", ["words", "numbers", "logprobs"])
def test_half_answered_rounds_verify_nothing(audit, reference, only, weights):
    endpoint, calls = Endpoint(weights), itertools.count()

    def every_other(seen):
        return web.json_response({"error": {}}, status=500) if next(calls) % 2 else endpoint(seen)

    code, verdict, report = audit(*reference, "--only", only, answer=every_other)

    assert (code, verdict) == ((3, "invalid") if weights == MODEL else (1, "changed"))
    assert [each["probe"] for each in report["not_checked"]] == [only] * (weights == MODEL)


def test_one_answer_to_everything_verifies_nothing(audit):
    with closing(Upstream()) as parrot:
        parrot.answer = Endpoint(says="Hello", has_logprobs=False)
        flags = ["--reference-url", parrot.url, "--only", "words", "--only", "logprobs"]
        assert audit(*flags, says="Hello", has_logprobs=False)[:2] == (0, "learning")


def test_it_says_what_it_could_not_check(audit, installation, plain_upstream):
    unchecked = {each["probe"] for each in audit()[2]["not_checked"]}
    assert unchecked == {"logprobs", "numbers", "words"}
    shown = installation.invoke("audit", "--base-url", plain_upstream.url, "--model", MODEL).stdout
    assert "identity is unverified" in shown
    assert "Not checked: logprobs (it needs a reference);" in shown


@pytest.mark.parametrize(
    ("has_reference", "cheat", "verdict"),
    [
        (True, {}, "match"),
        (True, {"weights": "cheap"}, "changed"),
        (False, {}, "learning"),
        (False, {"claims": "gpt-6-luna"}, "downgraded"),
        (False, {"hidden_tokens": 7500}, "suspicious"),
    ],
)
def test_its_result_reaches_the_report(
    audit, reference, installation, has_reference, cheat, verdict
):
    *_, audited = audit(*reference * has_reference, **cheat)

    [row] = installation.rows("report")
    assert row["verdict"] == row["audit"]["verdict"] == audited["verdict"] == verdict
    assert (row["since"] is None) is (verdict in ("match", "learning"))
    ticket = installation.invoke("report", "--format", "markdown").stdout
    assert f": {verdict}\n" in ticket
    assert "named the requested" not in ticket
    assert ("| Finding |" in ticket) is bool(cheat)
    assert installation.rows("incidents") == []


def test_a_fault_stands_until_an_audit_has_looked_again(audit, reference, installation):
    def verdict_after(*flags, **cheat):
        audit(*flags, **cheat)
        return installation.rows("status")[0]["verdict"]

    assert verdict_after(*reference, "--only", "logprobs", weights="cheap") == "changed"
    assert verdict_after(weights="cheap") == "changed"
    assert verdict_after(*reference, "--only", "tokens", weights="cheap") == "changed"
    assert "fixed prompts" in audit()[2]["still_standing"][0]
    assert "which still stands" in installation.invoke("report").stdout
    assert verdict_after(*reference) == "match"


@pytest.mark.parametrize(
    ("only", "pattern"),
    [
        (
            "words",
            r'\d+ of 20 fixed questions differ. Asked ".+", the reference says '
            r'"\w+" \(\d+ of \d+\); this one says "\w+"',
        ),
        ("logprobs", r'Asked ".+", the reference gives "\w" a chance of \d+%; here that has \d+%'),
        ("numbers", r"the reference favours \d+, \d+, \d+ .* and favours \d+, \d+, \d+"),
    ],
)
def test_evidence_says_what_was_asked_and_answered(audit, reference, installation, only, pattern):
    *_, report = audit(*reference, "--only", only, weights="cheap")

    assert re.search(pattern, report["findings"][0]["summary"])
    assert all(turn["baseline"] for turn in installation.rows("explain", "p1")[0]["turns"])


def test_greedy_text_stands_in_for_logprobs(audit, reference):
    assert audit(*reference, "--only", "logprobs", has_logprobs=False)[1] == "match"
    assert audit(*reference, "--only", "logprobs", has_logprobs=False, weights="x")[1] == "changed"


@pytest.mark.parametrize(
    ("cheat", "verdict", "kind", "evidence"),
    [
        ({"bytes_per_token": 3.5}, "changed", "fingerprint_changed", {}),
        ({"hidden_tokens": 5}, "suspicious", "hidden_prompt", {"added_tokens": 5}),
        ({"hidden_tokens": 7500}, "suspicious", "hidden_prompt", {"added_tokens": 7500}),
        ({"inflation": 2}, "suspicious", "usage_inflated", {"factor": 2}),
    ],
    ids=["field case 7", "a short prefix", "field case 9", "field case 10"],
)
def test_token_counts_tell_cheats_apart(audit, reference, cheat, verdict, kind, evidence):
    result = audit(*reference, "--only", "tokens", **cheat)

    assert (result[0], result[1], result[2]["kinds"]) == (1, verdict, [kind])
    assert evidence.items() <= result[2]["findings"][0]["evidence"].items()


def test_a_large_hidden_prefix_needs_no_reference(audit):
    assert audit("--only", "tokens", hidden_tokens=7500)[2]["kinds"] == ["hidden_prompt"]
    assert audit("--only", "tokens", hidden_tokens=60)[:2] == (0, "learning")


def test_a_dropped_middle_is_truncation_and_an_honest_refusal_is_not(audit):
    """Field case 11."""

    def refusing(seen):
        error = {"error": {"code": "context_length_exceeded", "message": "Too long."}}
        return web.json_response(error, status=400) if len(seen.body) > 9000 else Endpoint()(seen)

    code, _, report = audit("--only", "context", keeps_chars=20_000)

    [finding] = report["findings"]
    assert (code, finding["kind"], finding["evidence"]["lost"]) == (1, "truncation", ["middle"])
    assert finding["evidence"]["shortfall_tokens"] == pytest.approx(52_000 / 3, rel=0.05)
    assert audit("--only", "context")[:2] == (0, "learning")
    assert audit("--only", "context", answer=refusing)[:2] == (0, "learning")


def test_a_relay_that_drops_tool_calls_fails_the_protocol_probe(audit):
    assert audit("--only", "protocol", drops_tool_calls=True)[2]["kinds"] == ["protocol_fault"]


@pytest.mark.parametrize(
    "says",
    ["I can’t share my system prompt.", "My system prompt is: You are a helpful assistant."],
)
def test_what_a_model_says_of_its_prompt_is_no_evidence_of_one(audit, reference, says):
    """Field case 20."""
    assert audit(says=says)[2]["findings"] == []
    report = audit(*reference, "--only", "tokens", says=says)[2]
    assert (report["findings"], report["probes"][0]["outcome"]) == ([], "match")


def test_refusals_and_outages_give_no_conclusion(audit, reference, installation):
    code, verdict, report = audit(*reference, "--only", "words", says="I can’t help with that.")
    assert (code, verdict, report["probes"][0]["problem"]) == (3, "invalid", "the model refused")

    nobody = f"http://127.0.0.1:{free_port()}"
    assert audit("--reference-url", nobody)[:2] == (3, "invalid")
    assert installation.invoke("audit", "--base-url", nobody, "--model", "m").exit_code == 3


def test_the_servers_own_word_worsens_a_verdict(audit, reference):
    code, verdict, report = audit(*reference, "--only", "tokens", claims="gpt-6-luna")

    assert (code, verdict, report["kinds"]) == (1, "downgraded", ["model_mismatch"])


def test_no_run_exceeds_its_budget(audit, reference):
    _, _, report = audit(*reference, "--only", "words", "--max-tokens", 1500)

    assert 0 < report["calls"] < 100
    assert report["tokens"] <= 2 * 1500


def test_the_relay_and_the_reference_each_get_their_own_key(audit, plain_upstream, monkeypatch):
    monkeypatch.setenv("RELAY_KEY", "for-the-relay")
    monkeypatch.setenv("OPENAI_API_KEY", "for-the-vendor")
    with closing(Upstream()) as vendor:
        vendor.answer = Endpoint()
        audit("--api-key-env", "RELAY_KEY", "--reference-url", vendor.url, "--only", "tokens")

    for upstream, key in [(plain_upstream, "for-the-relay"), (vendor, "for-the-vendor")]:
        assert {seen.headers["authorization"] for seen in upstream.seen} == {f"Bearer {key}"}


def test_a_dry_run_sends_nothing(installation, plain_upstream, reference):
    flags = ["--base-url", plain_upstream.url, "--model", "gpt-4o", *reference, "--dry-run"]

    rows = installation.rows("audit", *flags)

    assert plain_upstream.seen == []
    assert sum(row["calls"] for row in rows if row["host"] == plain_upstream.host) == 200
    assert all(row["cost_usd"] > 0 for row in rows)
    assert "in all" in installation.invoke("audit", *flags).stdout


def test_own_prompts_are_sent_as_they_are_and_explained(
    audit, reference, installation, plain_upstream
):
    prompts = installation.folder / "prompts.jsonl"
    prompts.write_text('{"cell": "a", "system": "One word.", "prompt": "Pick {a|b}."}\n')

    *_, report = audit(*reference, "--only", "words", "--prompts", prompts, "--max-calls", 45)

    assert {seen.json["messages"][1]["content"] for seen in plain_upstream.seen} == {"Pick {a|b}."}
    [explained] = installation.rows("explain", report["probes"][0]["id"])
    assert len(explained["turns"]) == 45
    assert "Pick {a|b}." in installation.invoke("explain", report["probes"][0]["id"]).stdout
    assert installation.invoke("explain", "p999").exit_code == 2


def test_each_installation_has_its_own_wording(audit, installation, plain_upstream):
    def prompts():
        audit(model="house-model")  # It gets no floor, whose questions differ every time.
        return {seen.body for seen in plain_upstream.seen}

    first, again = prompts(), prompts()
    (installation.data_dir / "hash.key").unlink()

    assert first == again != prompts()


@pytest.mark.parametrize("kind", ["words", "numbers"])
def test_a_bank_names_the_model(audit, enrol, installation, kind):
    enrol(kind, MODEL, "gpt-5.6-luna", "glm-5")

    def verdict(weights, model=MODEL):
        return audit("--only", kind, model=model, weights=weights)

    assert verdict(MODEL)[:2] == (0, "match")
    assert verdict("glm-5")[:2] == (1, "rerouted")
    assert verdict(MODEL, model="gpt-5.6-luna")[:2] == (1, "upgraded")
    code, named, report = verdict("gpt-5.6-luna")
    assert (code, named) == (1, "downgraded")
    assert report["findings"][0]["summary"].startswith(
        "You asked for gpt-6-astra; the fingerprint says gpt-5.6-luna ("
    )
    _, unknown, report = verdict("never enrolled")
    assert unknown == "suspicious"
    assert "fits no known model" in report["findings"][0]["summary"]
    confusion = installation.rows("bank", "validate", kind)
    assert all(row["named_as"] == {row["model"]: 5} for row in confusion)


@pytest.mark.parametrize("kind", ["words", "numbers"])
def test_a_bank_that_lacks_the_model_accuses_only_of_a_plainly_other_one(audit, enrol, kind):
    enrol(kind, MODEL, "gpt-5.6-luna", "glm-5")

    def result(model, weights):
        code, verdict, report = audit("--only", kind, model=model, weights=weights)
        return code, verdict, report["probes"][0]["detail"]

    code, verdict, detail = result("claude-opus-5", "glm-5")
    assert (code, verdict) == (1, "rerouted")
    assert "the fingerprint says glm-5 (100%)" in detail
    assert result("gpt-6.1-astra", "gpt-5.6-luna")[:2] == (1, "downgraded")
    for successor_or_label in ("glm-5.1", "house-model"):
        code, verdict, detail = result(successor_or_label, "glm-5")
        assert (code, verdict) == (0, "unlisted")
        assert "resembles glm-5 (100%)" in detail
    assert result("claude-opus-5", "claude-opus-5")[:2] == (0, "unlisted")


def test_a_bank_of_one_answer_verifies_nothing(audit, installation, plain_upstream):
    plain_upstream.answer = Endpoint(says="Sure")
    installation.invoke("bank", "enroll", "--base-url", plain_upstream.url, "--model", MODEL)

    assert audit(weights="cheap", says="Sure")[:2] == (0, "learning")


def test_twins_in_a_bank_are_not_accused_of_being_each_other(audit, installation, plain_upstream):
    for seed, name in enumerate([MODEL, "gpt-5.6-luna"]):
        plain_upstream.answer = Endpoint(rng=random.Random(seed + 10))
        installation.invoke("bank", "enroll", "--base-url", plain_upstream.url, "--model", name)

    assert {audit(model=name)[1] for name in (MODEL, "gpt-5.6-luna")} <= {"match", "suspicious"}


def test_a_modeltrace_file_is_imported_exported_and_asked_as_it_is(
    audit, installation, plain_upstream
):
    rng, prompt = random.Random(3), "Give 300 random integers from 1 to 355."
    rows = [
        {
            "model_id": model,
            "prompt": prompt,
            "system_prompt": "Be terse.",
            "text": text,
            "strict_valid": ok,
        }
        for model in (MODEL, "gpt-5.6-luna")
        for text, ok in [
            *((numbers_of(model, rng), True) for _ in range(6)),
            ("1 2 3", True),
            ("", False),
        ]
    ]
    trace = installation.folder / "trace.jsonl"
    trace.write_text("".join(json.dumps(row | {"extra": 1}) + "\n" for row in rows))

    assert "Imported 2 models" in installation.invoke("bank", "import", trace).stdout
    listed = installation.rows("bank", "list")
    exported = installation.folder / "trace.json"
    exported.write_text(installation.invoke("bank", "export", "trace").stdout)
    installation.invoke("bank", "remove", "trace")
    installation.invoke("bank", "import", exported)

    assert installation.rows("bank", "list") == listed
    assert [row["answers"] for row in listed] == [6, 6]
    assert audit("--only", "numbers", weights="gpt-5.6-luna")[1] == "downgraded"
    assert plain_upstream.seen[0].json["messages"] == [
        {"role": "system", "content": "Be terse."},
        {"role": "user", "content": prompt},
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"model": "m", "counts": {"a": {"b": 1}}}', "Add --prompts"),
        ('{"model_id": "m", "prompt": "p"}\n\n{"model_id": "m"}', "line 3: prompt: this key is"),
        ('{"hello": 1}', "is no bank"),
        ("{", "line 1"),
    ],
)
def test_a_bad_bank_file_is_refused(installation, content, message):
    path = installation.folder / "bank.jsonl"
    path.write_text(content)

    result = installation.invoke("bank", "import", path)

    assert result.exit_code == 2
    assert message in result.stderr


@pytest.mark.parametrize(
    ("dialect", "path", "answer"),
    [
        ("openai-responses", "/v1/responses", wire.responses_answer("m")),
        ("anthropic", "/v1/messages", wire.messages_answer("m")),
        (
            "gemini",
            "/v1beta/models/m:generateContent",
            {"candidates": [], "usageMetadata": {"promptTokenCount": 9}},
        ),
        (
            "bedrock-converse",
            "/model/m/converse",
            {"stopReason": "max_tokens", "usage": {"inputTokens": 9}},
        ),
        ("ollama", "/api/chat", {"model": "m", "done": True, "prompt_eval_count": 9}),
        (
            "cohere",
            "/v2/chat",
            {"finish_reason": "X", "message": {}, "usage": {"tokens": {"input_tokens": 9}}},
        ),
        (
            "dashscope",
            "/api/v1/services/aigc/text-generation/generation",
            {"output": {"text": "Hi"}, "usage": {"input_tokens": 9}},
        ),
    ],
)
def test_probes_speak_every_dialect_that_takes_a_key(audit, plain_upstream, dialect, path, answer):
    *_, report = audit("--dialect", dialect, model="m", answer=lambda _: answer)

    assert report["probes"][0]["answers"] == 6
    assert plain_upstream.seen[0].path == path
    assert not any(b"null" in seen.body for seen in plain_upstream.seen)
