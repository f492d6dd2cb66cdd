"""Which keys are borrowed."""

import pytest

from servedby.config import Config
from servedby.core.times import DAY_S
from servedby.probes.schedule.keyring import Keyring
from tests.support import wire

START = 1_790_000_000.0


class App:
    def __init__(self, **config):
        self.keyring, self.now = Keyring(wire.HASHER, {}, lambda *_: None), START
        self.keyring.configure(Config.model_validate({"probes": {"enabled": True}} | config), [])

    def uses(self, key, url=wire.CHAT_URL, *, status=200, after_s=1):
        self.now += after_s
        answer = None if status == 200 else {"error": {"message": "No."}}
        reading = wire.reading(None, answer, url, key=key, status=status, time=self.now)
        self.keyring.offer(reading)
        return reading.exchange.target

    def borrowed(self):
        routes = self.keyring.routes(self.now).values()
        return [each.headers["authorization"].removeprefix("Bearer ") for each in routes]


@pytest.mark.parametrize(
    ("base_url", "key", "is_a_plan"),
    [
        ("https://api.z.ai/api/coding/paas/v4", "key", True),
        ("https://open.bigmodel.cn/api/anthropic/v1", "key", True),
        ("https://api.kimi.com/coding/v1", "key", True),
        ("https://ark.cn-beijing.volces.com/api/coding/v3", "key", True),
        ("https://coding-intl.dashscope.aliyuncs.com/v1", "key", True),
        ("https://api.githubcopilot.com", "key", True),
        ("https://api.minimax.io/v1", "sk-cp-made-up", True),
        ("https://relay.example/flat/v1", "key", True),
        ("https://relay.example/v1", "key", False),
        ("https://api.z.ai/api/paas/v4", "key", False),
        ("https://api.deepseek.com/anthropic/v1", "key", False),
        ("https://dashscope.aliyuncs.com/compatible-mode/v1", "key", False),
        ("https://relay.example/encoding/v1", "key", False),
    ],
)
def test_a_coding_plans_key_is_never_borrowed(base_url, key, is_a_plan):
    account = wire.reading(key=key).exchange.target.account
    app = App(
        hosts=[{"names": "relay.example", "plan_paths": "/flat/"}],
        probes={"enabled": True, "borrow_accounts": [account]},
    )

    target = app.uses(key, f"{base_url}/chat/completions")

    assert (app.borrowed(), len(app.keyring.conversations())) == (
        ([], 0) if is_a_plan else ([key], 1)
    )
    assert (target in app.keyring.on_plans) is is_a_plan


@pytest.mark.parametrize("end", ["app is refused", "probe is refused", "idle"])
def test_a_key_that_replaces_the_first_is_borrowed_and_a_neighbours_is_not(end):
    app = App()
    old = app.uses("old")
    app.uses("neighbour")
    app.uses("old")
    app.uses("new")
    assert app.borrowed() == ["old"]

    if end == "app is refused":
        app.uses("old", status=401)
    elif end == "probe is refused":
        app.keyring.note_rejected(old)
    app.uses("neighbour", after_s=2 * DAY_S if end == "idle" else 1)
    assert "neighbour" not in app.borrowed()
    app.uses("new")

    assert app.borrowed() == ["new"]


def test_it_knows_why_a_target_has_no_key():
    app = App()
    used = [
        app.uses("first"),
        app.uses("second"),
        app.uses("mistyped", status=401),
        app.uses("sk-cp-plan"),
        app.uses(
            "eyJhbGciOiJub25lIn0.eyJzdWIiOiJtZSJ9.c2ln", "https://other.example/v1/chat/completions"
        ),
    ]

    def troubles(now):
        return [app.keyring.trouble(each, now) for each in used]

    assert troubles(app.now) == [None, "not_lent", "rejected", "plan", "not_borrowable"]
    assert troubles(app.now + 2 * DAY_S)[0] == "not_seen"


def test_a_passing_401_or_anothers_hands_nothing_over():
    app = App()
    app.uses("first")
    app.uses("first", status=401)
    app.uses("first")
    app.uses("mistyped", status=401)

    app.uses("second")

    assert app.borrowed() == ["first"]


def test_a_key_is_forgotten_once_its_path_is_listed_as_a_plans():
    app = App()
    app.uses("key", "https://relay.example/flat/v1/chat/completions")
    listed = {"names": "relay.example", "plan_paths": "/flat/"}

    app.keyring.configure(Config(probes={"enabled": True}, hosts=[listed]), [])

    assert (app.borrowed(), app.keyring.conversations()) == ([], {})


def test_the_first_key_is_lent_again_when_it_returns():
    app = App()
    app.uses("alice")
    app.uses("bob", after_s=2 * DAY_S)

    app.uses("alice")
    assert app.borrowed() == ["alice"]

    app.uses("bob", after_s=2 * DAY_S)
    assert app.borrowed() == []


def test_an_error_about_some_other_key_is_no_rotation():
    app = App()
    app.uses("alice")
    error = {"error": {"message": "prompt_cache_key is invalid"}}

    app.keyring.offer(wire.reading(None, error, key="alice", status=400, time=app.now))
    app.uses("bob")

    assert app.borrowed() == ["alice"]
