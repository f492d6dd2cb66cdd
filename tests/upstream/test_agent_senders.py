"""What needs no real client. The real ones are in `end_to_end/test_claude_and_gemini.py`."""

import asyncio
import json

from servedby.core.exchange import Target
from servedby.upstream.agent_senders import ClaudeRoute, GeminiRoute
from servedby.upstream.senders import Ran

TARGET = Target("client", "model", "login")


def test_geminis_home_has_the_users_login_and_nothing_else_of_theirs(tmp_path, monkeypatch):
    (theirs := tmp_path / ".gemini").mkdir()
    (theirs / "oauth_creds.json").write_text("old")
    (theirs / "GEMINI.md").write_text("Private.")
    (theirs / "settings.json").write_text(
        '{\n// "selectedType": "vertex-ai"\n'
        '"security": {"auth": {"selectedType": "oauth-personal"}}, "mcpServers": {}}'
    )
    monkeypatch.setenv("GEMINI_CLI_HOME", str(tmp_path))
    script = 'cd "$GEMINI_CLI_HOME/.gemini"; printf new > oauth_creds.json; ls; cat settings.json'

    ran = asyncio.run(GeminiRoute(TARGET, ("sh", "-c", script, "-")).run("Hi"))

    *files, settings = ran.output.splitlines()
    assert files == ["oauth_creds.json", "settings.json", "system.md"]
    assert json.loads(settings)["security"] == {"auth": {"selectedType": "oauth-personal"}}
    assert "mcpServers" not in settings
    assert (theirs / "oauth_creds.json").read_text() == "new"


def test_geminis_own_failure_is_not_taken_for_the_providers():
    def refusal(message, exit_status):
        output = json.dumps({"type": "result", "error": {"message": message}})
        return GeminiRoute(TARGET, ()).refusal(Ran(output, exit_status))

    assert refusal("[API Error: Busy]", 173) == (429, "[API Error: Busy]")
    assert refusal("[API Error: fetch failed]", 1) is None
    assert refusal("Reached max session turns", 53) is None


def test_claudes_cached_input_counts_toward_the_budget():
    usage = {"input_tokens": 3, "cache_read_input_tokens": 900, "cache_creation_input_tokens": 50}
    printed = [{"type": "system"}, {"result": "7", "usage": usage | {"output_tokens": 4}}]

    completion = ClaudeRoute(TARGET, ()).completion(json.dumps(printed))

    assert completion["choices"][0]["message"]["content"] == "7"
    assert completion["usage"] == {
        "prompt_tokens": 953,
        "completion_tokens": 4,
        "cached_tokens": 900,
    }
