from servedby.verdicts.status import statuses
from tests.support import wire
from tests.support.traffic import START
from tests.support.wire import capture, chat_answer, chat_request

AZURE = "https://acme.openai.azure.com/openai/v1/responses"


def test_one_rerouted_account_does_not_hide_among_healthy_ones(pipeline, store):
    """Field case 1."""
    pipeline.feed(*(capture(key="sk-healthy") for _ in range(50)))
    assert pipeline.kinds() == []

    [rerouted] = pipeline.feed(capture(response=chat_answer("gpt-4o-mini"), key="sk-unlucky"))

    [incident] = pipeline.incidents()
    assert (incident.kind, incident.cause) == ("model_mismatch", "upstream")
    assert incident.opened_at == rerouted.time
    for name in ("gpt-4o,", "gpt-4o-mini", rerouted.target.account):
        assert name in incident.summary
    with store.read() as db:
        assert {each.ruling.verdict for each in statuses(db, 0)} == {"match", "downgraded"}


def test_an_ongoing_reroute_is_one_incident_that_resolves(pipeline):
    for _ in range(20):
        pipeline.feed(capture(response=chat_answer("gpt-4o-mini")), capture(), capture())
    assert pipeline.kinds() == [("model_mismatch", "upstream", "open")]

    pipeline.feed(*(capture() for _ in range(30)))

    assert pipeline.kinds() == [("model_mismatch", "upstream", "resolved")]


def test_after_a_switch_of_account_the_old_verdict_is_another_accounts(pipeline, installation):
    pipeline.feed(capture(response=chat_answer("gpt-4o-mini"), key="sk-old"), capture(key="sk-new"))

    rows = installation.rows("status")

    assert {(row["verdict"], row["superseded"]) for row in rows} == {
        ("downgraded", True),
        ("match", False),
    }
    assert "on an earlier account" in installation.invoke("status").stdout


def test_a_deployment_is_no_mismatch_and_its_new_snapshot_is_one_event(pipeline):
    """Field case 19."""

    def served_by(snapshot):
        headers = {"x-ms-served-model": snapshot}
        answer = wire.responses_answer("prod")
        return capture({"model": "prod", "input": "Hi"}, answer, AZURE, response_headers=headers)

    old, new = "gpt-5-2025-08-07", "gpt-5-2026-01-15"
    [first, *_] = pipeline.feed(*(served_by(old) for _ in range(10)))
    assert (first.returned_model, first.served_model, first.identity) == ("prod", old, "opaque")
    assert pipeline.kinds() == []

    pipeline.feed(*map(served_by, [new, old, new, old, new, new]))

    [event] = pipeline.incidents()
    assert (event.kind, event.severity) == ("snapshot_changed", "info")
    assert event.summary == f"prod now resolves to {new}, not {old}."


def test_a_rollback_weeks_later_is_another_event(pipeline):
    for day, snapshot in [(0, "05-13"), (1, "08-06"), (20, "08-06"), (21, "05-13")]:
        answer = chat_answer(f"gpt-4o-2024-{snapshot}")
        pipeline.feed(capture(response=answer, time=START + day * 86_400))

    assert [kind for kind, *_ in pipeline.kinds()] == ["snapshot_changed"] * 2


def test_other_spellings_and_fingerprints_are_no_event(pipeline):
    names = ["gpt-4o", "gpt-4o-2024-08-06", "openai/gpt-4o", "azure/gpt-4o-20240806"]

    pipeline.feed(*(capture(response=chat_answer(n, system_fingerprint=n)) for n in names))

    assert pipeline.kinds() == []


def test_a_routers_picks_are_neither_mismatches_nor_events(pipeline):
    picks = [chat_answer(name) for name in ("gpt-4o-mini", "claude-haiku-4-5", "glm-5")]

    routed = pipeline.feed(*(capture(chat_request("openrouter/auto"), pick) for pick in picks))

    assert {each.identity for each in routed} == {"allowed"}
    assert pipeline.kinds() == []
