import json
import random
from dataclasses import dataclass, field, replace

import pytest

from servedby.store import drift, states
from tests.support import wire
from tests.support.chats import Chatter, Clock, chat, judged, judgements, sentence, vocabulary

OUTPUT_DRIFT = ("output_drift", "upstream", "open")
RULES = "You sort the tickets of our help desk. Read the ticket below, and think of its writer. "
TEMPLATE = RULES + "Today is {day}.\nTicket: {ticket}\nReply with the team and a short reason."
WORDS = vocabulary("tickets")


def verdict(rng, teams=("billing", "sales", "support"), words=12, **more):
    reason = sentence(rng, WORDS, words * rng.uniform(0.6, 1.4))
    return json.dumps(
        {"team": rng.choice(teams), "reason": reason, "urgency": rng.randint(1, 3)} | more
    )


@dataclass
class Desk:
    template: str = TEMPLATE
    answer: object = verdict
    day: str = "Monday 2026-03-02"
    rng: random.Random = field(default_factory=lambda: random.Random(1))
    clock: Clock = field(default_factory=Clock)

    def captures(self, count):
        tickets = (" ".join(self.rng.sample(WORDS, 6)) for _ in range(count))
        prompts = [self.template.format(ticket=each, day=self.day) for each in tickets]
        return [chat(self.clock, prompt, self.answer(self.rng)) for prompt in prompts]


@pytest.fixture
def desk(pipeline):
    desk = Desk()
    pipeline.feed(*desk.captures(160))
    return desk


def blamed(pipeline):
    return [kind for kind in pipeline.kinds() if kind[1] == "upstream"]


@pytest.mark.parametrize(
    "template",
    [TEMPLATE, "{ticket} " + RULES, "将下面的工单分配给合适的团队，并说明理由：{ticket}"],
    ids=["around", "after", "Chinese"],
)
def test_a_baseline_forms_wherever_the_template_is_and_stays_quiet(pipeline, template):
    desk = Desk(template)
    pipeline.feed(*desk.captures(160))
    assert pipeline.drift().is_learnt

    pipeline.feed(*desk.captures(200))
    assert pipeline.kinds() == []


def test_prompts_that_differ_in_one_number_form_a_baseline(pipeline):
    clock = Clock()
    pipeline.feed(*(chat(clock, f"Is order {n} late?", "No.") for n in range(160)))

    assert pipeline.drift().is_learnt


@pytest.mark.parametrize(
    ("change", "moved"),
    [
        ({"teams": ["support"]}, "labels"),
        ({"urgency": 5}, "numbers"),
        ({"notes": []}, "JSON fields"),
        ({"words": 4}, "length"),
    ],
)
def test_a_change_in_the_json_shows_on_another_day_too(pipeline, desk, change, moved):
    later = replace(desk, answer=lambda rng: verdict(rng, **change), day="Friday 2026-04-17")
    pipeline.feed(*later.captures(60))

    assert pipeline.kinds() == [OUTPUT_DRIFT]
    assert any(moved in name for name in pipeline.evidence()[0]["moved"])


@pytest.mark.parametrize("form", ["{}", '{{"team": "{}"}}'])
def test_other_shares_of_the_usual_labels_accuse_nobody_and_hide_no_swap(pipeline, form):
    desk = Desk(answer=lambda rng: form.format(rng.choice(["billing", "sales", "bug"])))
    outage = replace(desk, answer=lambda _: form.format("bug"))
    pipeline.feed(*desk.captures(160), *outage.captures(60))
    assert pipeline.kinds() == [("output_drift", "unknown", "open")]
    assert "Either your inputs or the model" in pipeline.incidents()[0].summary

    pipeline.feed(*replace(desk, answer=lambda _: "The team is **bug**.").captures(20))
    assert pipeline.kinds() == [OUTPUT_DRIFT]


LONG = "".join(f"Rule: {' '.join(WORDS[n : n + 9])}.\n" for n in range(0, 360, 4))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (TEMPLATE, TEMPLATE + " Briefly."),
        (TEMPLATE, TEMPLATE.replace("short", "tiny")),
        (TEMPLATE, TEMPLATE.replace(", and think of its writer", "")),
        (TEMPLATE + " Use 50 words.", TEMPLATE + " Use 5 words."),
        (LONG + TEMPLATE, LONG.replace(f"Rule: {WORDS[180]}", "Be brief.\nRule:") + TEMPLATE),
    ],
    ids=["added", "replaced", "removed", "limit", "in the middle of a long one"],
)
def test_an_edit_of_the_template_accuses_nobody_and_is_learnt(pipeline, before, after):
    desk = Desk(before)
    edited = replace(desk, template=after, answer=lambda rng: verdict(rng, words=2))
    pipeline.feed(*desk.captures(160), *edited.captures(170))
    assert blamed(pipeline) == []

    pipeline.feed(*replace(edited, answer=lambda _: "I cannot tell.").captures(25))
    assert blamed(pipeline) == [OUTPUT_DRIFT]


def test_another_mix_of_two_templates_accuses_nobody(pipeline):
    desk = Desk()
    other = replace(
        desk, template=RULES + "{ticket}\nIs it spam? Say yes or no.", answer=lambda _: "No"
    )
    for _ in range(85):
        pipeline.feed(*desk.captures(1), *other.captures(1))
    pipeline.feed(*other.captures(80), *desk.captures(80))

    assert blamed(pipeline) == []


def test_many_templated_apps_on_one_model_are_all_learnt(store, pipeline):
    rng, clock = random.Random(1), Clock()
    systems = [f"Be {name}." for name in ("Ann", "Bo", "Cy", "Di", "Ed")] * 160
    pipeline.feed(
        *(chat(clock, RULES + " ".join(rng.sample(WORDS, 6)), "Sales", system=s) for s in systems)
    )

    with store.read() as db:
        [summary] = states.of_all(db, drift.SUMMARY, drift.Summary).values()
    assert sum(each.is_learnt for each in summary.cohorts.values()) == 5


def test_a_batch_under_one_session_id_forms_a_baseline(pipeline):
    headers = {"authorization": f"Bearer {wire.KEY}", "session-id": "nightly"}
    pipeline.feed(*(replace(each, request_headers=headers) for each in Desk().captures(160)))

    assert pipeline.drift().is_learnt


def test_nothing_of_a_template_or_its_answers_is_stored(installation, pipeline):
    desk = Desk(f"Quokkaesque {TEMPLATE}", lambda rng: verdict(rng, wombat="zanzibar", pin=918273))
    captures = desk.captures(170)
    pipeline.feed(*captures, *(replace(each, uid=f"{each.uid}+") for each in captures[:9]))

    stored = installation.stored_bytes().lower()
    assert [w for w in (b"quokka", b"wombat", b"zanzibar", b"918273") if w in stored] == []


def test_a_real_judges_swap_is_caught(pipeline):
    clock, rows = Clock(), random.Random(1).sample(judgements("reasoned"), 300)
    pipeline.feed(*judged(clock, rows[:260], "GPT-4"))
    assert pipeline.kinds() == []

    pipeline.feed(*judged(clock, rows[260:], "ChatGPT"))
    assert pipeline.kinds() == [OUTPUT_DRIFT]


class TestRecurringRequests:
    clock = Clock()

    def asked(self, times, answer, *, prompts=20, **more):
        numbers = [*range(prompts)] * times
        return [chat(self.clock, f"Is {WORDS[n]} a word?", answer(n), **more) for n in numbers]

    @pytest.mark.parametrize(("prompts", "times"), [(20, 4), (1, 60)])
    def test_one_changed_word_counts_until_it_changes_back(self, pipeline, prompts, times):
        pipeline.feed(*self.asked(times, lambda _: "Yes", prompts=prompts))
        assert pipeline.drift().is_learnt

        pipeline.feed(*self.asked(3 * times, lambda n: "Yes" if n % 2 else "No", prompts=prompts))
        assert pipeline.kinds() == [OUTPUT_DRIFT]
        assert "not what that very request usually gets" in pipeline.incidents()[0].summary

        pipeline.feed(*self.asked(3 * times, lambda _: "Yes", prompts=prompts))
        assert pipeline.kinds() == [("output_drift", "upstream", "resolved")]

    def test_answers_that_always_varied_accuse_nobody(self, pipeline):
        rng = random.Random(1)
        pipeline.feed(*self.asked(10, lambda _: "Yes", prompts=5))
        pipeline.feed(*self.asked(30, lambda n: "No" if n > 4 and rng.random() < 0.4 else "Yes"))

        assert blamed(pipeline) == []

    def test_another_seed_is_another_request_and_another_user_is_not(self, pipeline):
        pipeline.feed(*self.asked(4, lambda _: "Yes", seed=1, user="a"))
        pipeline.feed(*self.asked(2, lambda _: "No", seed=2))
        assert pipeline.kinds() == []

        pipeline.feed(*self.asked(1, lambda _: "No", seed=1, user="b"))
        assert pipeline.kinds() == [OUTPUT_DRIFT]

    def test_a_cache_does_not_make_an_answer_the_usual_one(self, pipeline):
        for word in ("Yes", "No"):
            first, *others = self.asked(60, lambda _, word=word: word, prompts=1)
            hits = (replace(each, response_headers={"x-cache": "HIT"}) for each in others)
            pipeline.feed(first, *hits)

        assert pipeline.kinds() == []

    def test_a_picture_at_one_address_may_be_another_picture(self, pipeline):
        camera = {"type": "image_url", "image_url": {"url": "https://example.com/latest.jpg"}}
        prompt = [{"type": "text", "text": "Is the door open?"}, camera]
        pipeline.feed(*(chat(self.clock, prompt, word) for word in ["No"] * 60 + ["Yes"] * 20))

        assert pipeline.kinds() == []

    def test_a_health_check_does_not_vouch_for_the_real_traffic(self, pipeline):
        users = Chatter(clock=self.clock)
        for _ in range(60):
            pipeline.feed(*users.captures(3), *self.asked(1, lambda _: "OK", prompts=1))

        assert not pipeline.drift().is_learnt


def one_conversation():
    return Chatter(turns=150).captures(150)


def changing_settings():
    users = Chatter()
    return [c for n in range(30) for c in replace(users, settings={"top_k": n}).captures(4)]


def pictures():
    clock, text = Clock(), {"type": "text", "text": "What is on this receipt?"}
    urls = ({"url": f"https://example.com/{n}.png"} for n in range(50))
    return [chat(clock, [text, {"type": "image_url", "image_url": url}], "Tea") for url in urls]


def one_prompt_with_a_nonce():
    clock = Clock()
    return [chat(clock, "Write a short poem about the sea.", "Waves.", seed=n) for n in range(50)]


@pytest.mark.parametrize(
    ("traffic", "obstacle", "words"),
    [
        (one_conversation, "one_conversation", "too few conversations"),
        (changing_settings, "changing_settings", "keep changing"),
        (pictures, "media", "only in pictures"),
        (one_prompt_with_a_nonce, "repeats", "nearly the same"),
    ],
)
def test_status_says_why_no_baseline_forms(installation, pipeline, traffic, obstacle, words):
    pipeline.feed(*traffic())

    assert installation.rows("status")[0]["drift"]["obstacle"] == obstacle
    assert words in installation.invoke("status").stdout


def test_status_sees_no_obstacle_in_plain_learning(installation, pipeline):
    pipeline.feed(*Chatter().captures(60), *Desk().captures(60))

    assert installation.rows("status")[0]["drift"]["advice"] is None
