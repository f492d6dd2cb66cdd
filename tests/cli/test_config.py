import json

import pytest

WRITTEN = "# Ours.\nlisten: 127.0.0.1:8081 # Beside Jenkins.\nadmin_token: hunter2-hunter2\n"


def test_set_keeps_comments_and_get_keeps_secrets(installation):
    path = installation.configure(WRITTEN)

    for key, value in [
        ("probes.words.every", "90m"),
        ("probes.activity", "off"),
        ("watch", "*.example.com"),
        ("prices.gpt-4.1", "{input: 1, output: 2}"),
        ("prices.gpt-4.1.output", "3"),
        ("probes.activity", "null"),
    ]:
        assert installation.invoke("config", "set", key, value).exit_code == 0

    assert path.read_text().startswith(WRITTEN)
    assert installation.invoke("config", "get", "probes.words.every").stdout == "90m\n"
    [everything] = installation.rows("config", "get")
    assert everything["prices"] == {"gpt-4.1": {"input": 1, "output": 3, "cached_input": None}}
    assert (everything["watch"], everything["probes"]["activity"]) == (["*.example.com"], "30m")
    assert "hunter2" not in json.dumps(everything) + installation.invoke("config", "get").stdout


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("probes.mod", "auto", "did you mean mode?"),
        ("probes.budget.total_usd", "-1", "greater than or equal to 0"),
        ("probes.mod", "null", "Did you mean mode?"),
        ("listen", "", "write HOST:PORT"),
        ("listen.port", "1", "write HOST:PORT"),
    ],
)
def test_a_bad_value_leaves_the_file_as_it_was(installation, key, value, message):
    path = installation.configure(WRITTEN)

    result = installation.invoke("config", "set", key, value)

    assert (result.exit_code, path.read_text()) == (2, WRITTEN)
    assert message in result.stderr


def test_a_list_that_is_replaced_is_shown(installation):
    installation.configure({"watch": ["a.example"]})

    assert '["a.example"]' in installation.invoke("config", "set", "watch", "b.example").stdout


def test_json_stays_json_and_a_file_of_comments_keeps_them(installation):
    for text, expected in [
        ("{}", '{\n  "hide_titles": true\n}\n'),
        ("# Hi", "# Hi\nhide_titles: true\n"),
    ]:
        path = installation.configure(text)
        installation.invoke("config", "set", "hide_titles", "true")
        assert path.read_text() == expected


def test_check_follows_what_the_config_names(installation):
    assert installation.invoke("config", "check").exit_code == 0
    installation.configure({"notify": [{"to": "slack", "url": {"env": "NO_SUCH_HOOK"}}]})

    result = installation.invoke("config", "check")

    assert result.exit_code == 2
    assert "NO_SUCH_HOOK" in result.stderr
