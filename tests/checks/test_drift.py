import random
from dataclasses import replace

import pytest

from servedby.checks.drift import observation
from servedby.config import Config
from servedby.store import drift
from servedby.verdicts.acceptance import accept
from servedby.worker.ingest import Ingest
from tests.support import wire
from tests.support.agents import WEAKER, Agent, Habits
from tests.support.chats import Chatter, Clock, chat, recorded, replayed, vocabulary
from tests.support.traffic import Pipeline

OUTPUT_DRIFT = ("output_drift", "upstream", "open")
INPUT_DRIFT = ("input_drift", "input", "open")


@pytest.fixture
def users(pipeline):
    users = Chatter()
    pipeline.feed(*users.captures(200))
    return users


def progress(installation):
    [status] = installation.rows("status")
    return status["drift"]["answers"]


def test_an_unchanged_model_raises_nothing(pipeline, users):
    pipeline.feed(*users.captures(1000))

    assert pipeline.kinds() == []


def test_the_baseline_is_complete_after_200_distinct_prompts_however_quick(installation, pipeline):
    users = Chatter(clock=Clock(0.001))
    pipeline.feed(*users.captures(150))
    assert "learning 150/200" in installation.invoke("status").stdout

    prompt = users.prompt()
    pipeline.feed(*(chat(users.clock, f"{prompt} {n}", "Yes.") for n in range(40)))
    assert progress(installation) == 151

    pipeline.feed(*users.captures(49))
    assert progress(installation) == 200


def test_an_answer_that_cannot_be_observed_is_a_gap_and_no_part_of_the_baseline(
    installation, store, monkeypatch
):
    users, real = Chatter(), observation.style_of
    monkeypatch.setattr(
        observation, "style_of", lambda answer: {}[0] if "odd" in answer.words else real(answer)
    )
    odd = [chat(users.clock, users.prompt(), "An odd answer.") for _ in range(3)]
    ingest = Ingest(store, wire.HASHER, Config())

    ingested = ingest([*users.captures(100), *odd, *users.captures(98)])

    assert [gap.reason for gap in ingested.gaps] == ["analysis_failed"] * 3
    assert progress(installation) == 198
    ingest(users.captures(2))
    assert progress(installation) == 200


def test_an_account_that_was_left_out_is_learnt_from_once_its_incident_ends(pipeline, store):
    [rerouted] = pipeline.feed(wire.capture(response=wire.chat_answer("gpt-4o-mini")))
    with store.write() as db:
        accept(db, rerouted.target.host, "gpt-4o", rerouted.time, "another account")

    fed = pipeline.feed(*Chatter().captures(60))

    [incident] = pipeline.incidents()
    assert pipeline.drift().answers == sum(each.time > incident.resolved_at for each in fed) > 0


@pytest.mark.parametrize(
    ("change", "moved"),
    [
        ({"sentences": 3}, {"length", "lines", "very short answers"}),
        ({"refusal_rate": 0.4}, {"refusals"}),
        ({"spread": 1.6}, {"spread of length"}),
        ({"words": vocabulary("another model")}, {"common words", "word endings"}),
    ],
)
def test_a_change_in_answers_names_what_moved_and_ends(pipeline, users, change, moved):
    pipeline.feed(*replace(users, **change).captures(200))

    assert pipeline.kinds() == [OUTPUT_DRIFT]
    assert moved & pipeline.evidence()[0]["moved"].keys()

    pipeline.feed(*users.captures(200))
    assert pipeline.kinds() == [("output_drift", "upstream", "resolved")]


@pytest.mark.parametrize(
    "change",
    [
        {"prompt_words": 70},
        {"subjects": vocabulary("cooking"), "sentences": 3},
        {"subjects": vocabulary("русский", "бвгджзклмн", "иыэюя"), "sentences": 3},
    ],
    ids=["length", "topic", "language"],
)
def test_other_prompts_that_bring_other_answers_are_the_inputs_doing(pipeline, users, change):
    pipeline.feed(*replace(users, **change).captures(150), *users.captures(20))

    assert [kind[:2] for kind in pipeline.kinds()] == [INPUT_DRIFT[:2]]


@pytest.mark.parametrize(
    "change",
    [{"system": "Be brief."}, {"settings": {"temperature": 1.8}}, {"settings": {"max_tokens": 50}}],
)
def test_the_clients_own_change_accuses_nobody(pipeline, users, change):
    pipeline.feed(*replace(users, sentences=2, **change).captures(260))

    assert {cause for _, cause, _ in pipeline.kinds()} <= {"client"}


def notes(rng):
    return f"You advise. Use these notes: {' '.join(rng.sample(vocabulary('n'), 9))}."


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"system": notes}, {"system": lambda rng: f"{notes(rng)} Be brief."}),
        ({"system": notes}, {"settings": {"max_tokens": 50}}),
        ({"system": "Use at most 500 words."}, {"system": "Use at most 25 words."}),
        ({}, {"suffix": " Keep it short."}),
    ],
)
def test_nor_does_a_change_that_is_harder_to_see(pipeline, before, after):
    users = Chatter(**before)
    pipeline.feed(*users.captures(230), *replace(users, sentences=3, **after).captures(100))

    assert "upstream" not in {cause for _, cause, _ in pipeline.kinds()}


def test_system_prompts_that_never_repeat_share_a_baseline(pipeline):
    users = Chatter(system=notes)
    pipeline.feed(*users.captures(220), *replace(users, sentences=3).captures(80))

    assert pipeline.kinds() == [OUTPUT_DRIFT]


def test_one_long_conversation_neither_makes_a_baseline_nor_an_alarm(installation, pipeline):
    pipeline.feed(*Chatter(turns=210, rng=random.Random(2)).captures(210))
    assert progress(installation) == 70

    users = Chatter(clock=Clock(time=1_791_000_000))
    pipeline.feed(*users.captures(260), *replace(users, turns=100, sentences=1).captures(100))
    assert pipeline.kinds() == []


def test_a_bad_account_does_not_taint_a_healthy_one(pipeline, users):
    unlucky = replace(users, sentences=3, key="sk-unlucky-0123456789")
    for _ in range(8):
        pipeline.feed(*users.captures(10))
        [*_, last] = pipeline.feed(*unlucky.captures(10))

    assert [each.target for each in pipeline.incidents()] == [last.target]


def test_evidence_survives_restarts(store, pipeline, users):
    for capture in replace(users, sentences=3).captures(60):
        Pipeline(store).feed(capture)

    assert pipeline.kinds() == [OUTPUT_DRIFT]


def test_accepting_a_change_learns_it_as_normal(installation, pipeline, users):
    users.sentences = 3
    pipeline.feed(*users.captures(80))
    installation.invoke("baseline", "accept", "gpt-4o")
    pipeline.feed(*users.captures(300))

    assert pipeline.kinds() == [("output_drift", "upstream", "resolved")]
    assert progress(installation) == 200


def test_no_word_of_a_prompt_or_answer_is_stored(installation, pipeline):
    users = Chatter(system="You serve zanzibarite.")
    pipeline.feed(
        *(chat(users.clock, f"{users.prompt()} quokkaesque", "Wombatical.") for _ in range(220))
    )

    stored = installation.stored_bytes().lower()
    assert progress(installation) == 200
    assert [w for w in (b"zanzibar", b"quokka", b"wombat") if w in stored] == []


def test_state_is_bounded_however_many_settings_come(store, pipeline, users):
    counts = []
    for n in range(30):
        pipeline.feed(*replace(users, settings={"temperature": n}).captures(6))
        with store.read() as db:
            counts.append(db.exec_driver_sql("SELECT count(*) FROM states").scalar())
    pipeline.feed(*replace(users, sentences=3).captures(60))

    with store.read() as db:
        assert db.exec_driver_sql("SELECT count(*) FROM observations").scalar() <= 6 * 6
        [standing] = drift.standings(db, None).values()
    assert max(counts[15:]) <= max(counts[:15])
    assert standing.output.is_alarmed


def test_settings_that_are_no_longer_used_make_way(pipeline):
    users = Chatter()
    for n in range(6):
        pipeline.feed(*replace(users, settings={"top_k": n}).captures(10))
    users.clock.time += 2 * 86_400
    apps = [replace(users, system=name) for name in ("Be brief.", "Be kind.")]
    pipeline.feed(*(each for _ in range(30) for app in apps for each in app.captures(1)))

    assert pipeline.drift().answers == 30


def test_field_case_4_a_sticky_degradation_shows_at_16_percent(installation, pipeline):
    users = Chatter(turns=3)
    pipeline.feed(*users.captures(300))
    asked_for_thai = chat(users.clock, "Translate hello into Thai.", "You would say สวัสดี to greet.")
    [translation] = pipeline.feed(asked_for_thai)
    users.worse_share = 0.008
    pipeline.feed(*users.captures(1500))

    assert translation.faults == ()
    assert pipeline.kinds() == []
    assert "Detection limit" in installation.invoke("status").stdout
    assert installation.rows("status")[0]["detail"] == "as claimed"

    users.worse_share = 0.16
    exchanges = pipeline.feed(*users.captures(1500))

    assert [kind[1:] for kind in pipeline.kinds()] == [("upstream", "open")]
    assert 20 < sum("stray_script" in each.faults for each in exchanges) < 100


def test_a_share_of_poor_answers_shows_without_any_stray_letters(pipeline, users):
    pipeline.feed(*users.captures(600))
    pipeline.feed(*replace(users, worse_share=0.16, garbled_share=0).captures(900))

    assert pipeline.kinds() == [OUTPUT_DRIFT]


def test_a_swap_under_a_coding_agent_is_caught(installation, pipeline):
    agent = Agent(at_once=2)
    pipeline.feed(*agent.captures(600))
    assert (progress(installation), pipeline.kinds()) == (200, [])

    agent.habits = WEAKER
    pipeline.feed(*agent.captures(400))

    assert pipeline.kinds() == [OUTPUT_DRIFT]
    assert pipeline.evidence()[0]["moved"].keys() & {"tool choice", "argument shape"}


def test_one_odd_task_of_an_agent_raises_nothing(pipeline):
    agent = Agent()
    pipeline.feed(*agent.captures(400))
    odd = Agent(random.Random(9), agent.clock, Habits((0, 0, 0, 1), 0, 0, 10, 40), turns=300)
    pipeline.feed(*odd.captures(200), *agent.captures(100))

    assert pipeline.kinds() == []


@pytest.mark.parametrize(
    ("source", "before", "after"),
    [
        ("chat_ko", "gpt-4.1-2025-04-14", "gpt-4.1-mini-2025-04-14"),
        ("chat_en", "gpt-4#1", "gpt-3.5-turbo#1"),
    ],
)
def test_a_real_swap_is_caught_in_an_imported_recording(installation, source, before, after):
    rows, clock = random.Random(1).sample(recorded(source), 400), Clock()
    old, new = replayed(clock, rows[:300], before), replayed(clock, rows[300:], after)

    installation.invoke("import", wire.write_har(installation.folder / "old.har", old))
    assert installation.rows("incidents") == []

    installation.invoke("import", wire.write_har(installation.folder / "new.har", new))
    [incident], [status] = installation.rows("incidents"), installation.rows("status")
    assert (incident["kind"], incident["cause"]) == ("output_drift", "upstream")
    assert (status["verdict"], status["evidence"]) == ("suspicious", "traffic")
