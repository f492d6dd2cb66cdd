import base64
import json

import pytest
from pydantic import ValidationError

from servedby.config import Config
from servedby.core.apps import app_name
from servedby.core.logins import app_in, given_login, login_for
from servedby.dialects.apps import app_of
from servedby.upstream.borrowing import lasting_headers
from tests.support import wire

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"
SOURCES = ["header.X-Title", "metadata.team", "baggage.service.name", "user"]


def basic(login):
    return f"Basic {base64.b64encode(login.encode()).decode()}"


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("CustomerSupportAssistant2", "CustomerSupportAssistant2"),
        ("  客服 \n bot ", "客服 bot"),
        ("unknown_service:python", "unknown_service:python"),
        ("task-scheduler-for-invoices-2", "task-scheduler-for-invoices-2"),
        ('=cmd|"x"<b>@all\x1b\ud800', "cmd__x__b__all"),
        ("ab " * 100, ("ab " * 22)[:64]),
        ("sk-proj-Ab3dEf6hIj9kLm", None),
        ("3f9a1c7e5b2d4086a1b2c3d4", None),
        ("123e4567-e89b-12d3-a456-426614174000", None),
        (" ", None),
        (7, None),
    ],
)
def test_a_name_is_short_plain_and_no_key(text, name):
    assert app_name(text) == name
    assert app_name(name) == name


def test_the_first_source_with_a_name_wins():
    headers = {"x-servedby-app": "header", "proxy-authorization": basic("login:")}
    headers |= {"x-title": "标题".encode().decode("latin-1")}
    headers |= {"baggage": "a=1, service.name = bag%20gage;p=1"}
    fields = {"metadata": {"team": "team"}, "user": "user"}

    names = []
    for place, key in [
        *((headers, k) for k in list(headers)[:3]),
        (fields, "metadata"),
        (headers, "baggage"),
        (fields, "user"),
    ]:
        reading = wire.reading(wire.chat_request() | fields, headers=headers)
        names.append(app_of(reading, SOURCES, has_login=False))
        del place[key]

    assert names == ["header", "login", "标题", "team", "bag gage", "user"]
    assert app_of(wire.reading(headers={"x-title": "t"}), (), has_login=False) is None


def test_a_credential_is_never_a_name():
    key = "correct horse battery staple"
    for given in (key, f"app {key}", key[:20]):
        reading = wire.reading(key=key, app_names=(given, "next"))
        assert app_of(reading, (), has_login=False) == "next"
    recorded = wire.reading(headers={"proxy-authorization": basic("hidden:x")})
    assert app_of(recorded, (), has_login=True) is None


@pytest.mark.parametrize(
    ("login", "given", "app"),
    [
        (None, "billing:", "billing"),
        ("ops:p:w", "ops:p:w", ""),
        ("ops:pw", "ops+billing:pw", "billing"),
        ("ops:pw", "billing:pw", None),
        ("ops:pw", "ops+billing:no", None),
        ("token:", "other:", None),
        ("token:", "token", None),
        ("*:pw", "billing:pw", "billing"),
        ("*:pw", "pw:pw", ""),
        ("*:pw", "billing:no", None),
        ("*:", "billing:", None),
    ],
)
def test_a_user_name_names_the_app_and_opens_no_door(login, given, app):
    assert app_in(given_login(basic(given)), login) == app
    assert app_in(login_for("客服: a+b", login).encode(), login) == "客服: a+b"


@pytest.mark.parametrize(
    ("header", "is_valid"),
    [
        (f"00-{TRACE}-00f067aa0ba902b7-01", True),
        (f"01-{TRACE}-00f067aa0ba902b7-00-more", True),
        (f"00-{TRACE}-00f067aa0ba902b7-01-more", False),
        (f"ff-{TRACE}-00f067aa0ba902b7-01", False),
        (f"00-{TRACE.upper()}-00f067aa0ba902b7-01", False),
        (f"00-{'0' * 32}-00f067aa0ba902b7-01", False),
        (f"00-{TRACE}-{'0' * 16}-01", False),
    ],
)
def test_only_a_valid_traceparent_gives_a_trace_id(header, is_valid):
    assert wire.exchange(headers={"traceparent": header}).trace_id == (TRACE if is_valid else None)


def test_probes_and_forks_never_carry_the_header():
    capture = wire.capture(headers={"x-servedby-app": "a", "x-title": "b"})

    assert sorted(lasting_headers(capture)) == ["authorization", "x-title"]


@pytest.mark.parametrize(
    "config",
    [
        {"app_from": "title"},
        {"app_from": ["header.X-Api-Key"]},
        {"trace_url": "https://traces.example/"},
        {"trace_url": "javascript:alert('{trace_id}')"},
        {"trace_url": "https://me:pw@traces.example/{trace_id}"},
        {"actions": [{"do": "halt", "apps": "billing"}]},
    ],
)
def test_bad_settings_are_refused(config):
    with pytest.raises(ValidationError):
        Config.model_validate(config)


def test_a_recording_has_apps_and_traces(installation):
    def entry(second, **headers):
        request = {"method": "POST", "url": wire.CHAT_URL}
        request["headers"] = [{"name": n.replace("_", "-"), "value": v} for n, v in headers.items()]
        request["postData"] = {"text": json.dumps(wire.chat_request())}
        answer = {"status": 200, "content": {"text": json.dumps(wire.chat_answer("gpt-4o-mini"))}}
        time = f"2026-01-01T00:00:0{second}Z"
        return {"startedDateTime": time, "request": request, "response": answer}

    parent = f"00-{TRACE}-00f067aa0ba902b7-01"
    entries = [entry(1, X_Servedby_App="billing", traceparent=parent), entry(2, X_Title="search")]
    (file := installation.folder / "a.har").write_text(json.dumps({"log": {"entries": entries}}))
    installation.configure(
        {"app_from": "header.x-title", "trace_url": "https://t.example/{trace_id}"}
    )
    installation.invoke("import", file)

    assert [row["app"] for row in installation.rows("log")] == ["billing", "search"]
    assert [row["trace_id"] for row in installation.rows("log", "--app", "billing")] == [TRACE]
    assert [row["app"] for row in installation.rows("log", "--trace", TRACE)] == ["billing"]
    for flags in ((), ("--csv",)):
        shown = installation.invoke("log", *flags).stdout
        assert "billing" in shown
        assert TRACE[:8] in shown
    [incident] = installation.rows("incidents")
    assert incident["apps"] == ["billing", "search"]
    for command in ("explain 1", "report --format html"):
        shown = installation.invoke(*command.split()).stdout
        assert "Apps affected: billing, search" in shown
        assert f"Trace of billing: https://t.example/{TRACE}" in shown
