import base64
import json

import pytest

from tests.support import wire


@pytest.mark.parametrize(
    ("headers", "borrowable"),
    [
        ({"authorization": "Bearer sk-proj-abc"}, True),
        ({"x-api-key": "sk-ant-api03-abc"}, True),
        ({"api-key": "0123abcd"}, True),
        ({}, True),
        ({"cookie": "session=1"}, False),
        ({"authorization": "Bearer sk-ant-oat01-abc"}, False),
        ({"x-api-key": "placeholder", "authorization": "Bearer sk-ant-oat01-abc"}, False),
        ({"authorization": "Bearer opaque", "anthropic-beta": "oauth-2025-04-20"}, False),
        ({"authorization": "Bearer eyJhbGciOi.eyJzdWIiOi.c2ln"}, False),
        ({"authorization": "Bearer opaque", "chatgpt-account-id": "1"}, False),
        ({"authorization": "Bearer ya29.abc"}, False),
        ({"authorization": "AWS4-HMAC-SHA256 Credential=AKIA/x, Signature=1"}, False),
        ({"authorization": "Basic dTpw"}, False),
    ],
)
def test_only_api_keys_may_be_borrowed(headers, borrowable):
    assert wire.reading(key=None, headers=headers).credential.borrowable is borrowable


def test_a_key_is_one_account_wherever_it_is_sent():
    accounts = {
        wire.exchange(key="sk-abc").target.account,
        wire.exchange(key=None, headers={"x-api-key": "sk-abc"}).target.account,
        wire.exchange(key=None, url=f"{wire.CHAT_URL}?key=sk-abc").target.account,
    }

    assert len(accounts) == 1
    assert wire.exchange(key="sk-other").target.account not in accounts


def jwt(**claims):
    payload = base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=")
    return f"eyJhbGciOiJub25lIn0.{payload}.c2ln"


def as_claude_code(user_id):
    return wire.chat_request(metadata={"user_id": user_id})


LOGINS = {
    "chatgpt": lambda who, n: {"key": f"token-{n}", "headers": {"chatgpt-account-id": who}},
    "jwt": lambda who, n: {"key": jwt(sub=who, exp=n)},
    "google": lambda who, n: {
        "key": f"ya29.{n}",
        "url": f"https://aiplatform.googleapis.com/v1/projects/{who}/models/m:generateContent",
    },
    "aws": lambda who, n: {
        "headers": {"authorization": f"AWS4-HMAC-SHA256 Credential=AKIA{who}/{n}, Signature={n}"}
    },
    "claude code": lambda who, n: {
        "key": f"sk-ant-oat01-{n}",
        "request": as_claude_code(json.dumps({"account_uuid": who, "session_id": str(n)})),
    },
    "older claude code": lambda who, n: {
        "key": f"sk-ant-oat01-{n}",
        "request": as_claude_code(f"user_ab12_account_{who}_session_{n}"),
    },
}


@pytest.mark.parametrize("login", LOGINS.values(), ids=LOGINS)
def test_an_account_survives_a_refresh_of_its_token(login):
    first, refreshed, other = (
        wire.exchange(**login(who, n)).target.account for who, n in [("a", 1), ("a", 2), ("b", 1)]
    )

    assert first == refreshed != other
