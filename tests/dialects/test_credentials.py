import pytest

from servedby.dialects.credentials import find_credential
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
    assert find_credential(wire.CHAT_URL, headers).borrowable is borrowable


def test_a_key_is_one_account_wherever_it_is_sent():
    accounts = {
        wire.exchange(key="sk-abc").target.account,
        wire.exchange(key=None, headers={"x-api-key": "sk-abc"}).target.account,
        wire.exchange(key=None, url=f"{wire.CHAT_URL}?key=sk-abc").target.account,
    }

    assert len(accounts) == 1
    assert wire.exchange(key="sk-other").target.account not in accounts
