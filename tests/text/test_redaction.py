import json

import pytest

from servedby.text.redaction import MARK, Redactor

REDACT = Redactor([], [])


@pytest.mark.parametrize(
    "template",
    [
        "password={}|hunter",
        "log in with password={} now|ab&cd9Xk2Lm9",
        'DB_PASSWORD  =  "{}"|correct horse battery',
        "{{'api_key': '{}'}}|short",
        "AZURE_OPENAI_KEY={}|0123456789abcdef",
        "AccountKey={};Suffix=x|c2VjcmV0a2V5MQ==",
        "Authorization: Basic {}|dXNlcjpwYXNz",
    ],
)
def test_secrets_go_and_their_surroundings_stay(template):
    around, secret = template.split("|")

    assert REDACT.text(around.format(secret)) == around.format(MARK)


@pytest.mark.parametrize(
    "code", ["token: Optional[str]", "token = tokenizer2.next_token()", "sort(key=len)"]
)
def test_code_is_left_alone(code):
    assert REDACT.text(code) == code


def test_a_calls_arguments_stay_json():
    call = {"arguments": json.dumps({"token": 123456789012, "password": "s3", "n": 1})}

    assert json.loads(REDACT(call)["arguments"]) == {"token": MARK, "password": MARK, "n": 1}
