"""Real programs under `servedby run`, and real shells under `servedby env`."""

import ensurepip
import json
import subprocess
import sys
from pathlib import Path

import pytest
from aiohttp import web

from tests.support import needs, wire
from tests.support.product import BIN
from tests.support.sockets import answering_turns

GEMINI = {"candidates": [{"finishReason": "STOP"}], "modelVersion": "gemini-3-pro"}


def as_each_provider(seen):
    if seen.path == "/v1/chat/completions":
        return web.Response(body=b"".join(wire.chat_stream()), content_type="text/event-stream")
    if seen.path == "/v1/responses":
        return answering_turns()(seen)
    return wire.messages_answer("claude-sonnet-5") if "messages" in seen.path else GEMINI


@pytest.mark.parametrize("node", ["node20", "node24"])
def test_the_official_node_sdks_are_captured(installation, upstream, watching, node):
    upstream.answer = as_each_provider
    installation.data_dir = installation.folder / 'a "data" folder'
    installation.env |= {
        "NODE_PATH": str(needs.real_part("node/node_modules")),
        "SERVEDBY_DATA_DIR": str(installation.data_dir),
    }
    app = [needs.real_part(f"{node}/bin/node"), Path(__file__).with_name("sdk_app.cjs")]

    result = installation.run("run", *watching, "--", *app, upstream.url)

    assert (result.returncode, result.stdout) == (0, "Hi thére"), result.stderr
    assert [(row["dialect"], row["identity"]) for row in installation.rows("log")] == [
        (dialect, "same") for dialect in ("openai-chat", "anthropic", "gemini", "openai-responses")
    ]
    assert result.stderr.startswith("servedby: exchanges: 4; new incidents: 0.\n  1 × gpt-4o -> ")


@pytest.mark.parametrize("node", ["node20", "node24"])
@pytest.mark.slow
def test_node_is_captured_over_plain_http_too(installation, plain_upstream, node):
    plain_upstream.answer = as_each_provider
    installation.env["NODE_PATH"] = str(needs.real_part("node/node_modules"))
    program, watching = needs.real_part(f"{node}/bin/node"), ["--watch", plain_upstream.host]
    own_agent = f"""
        const options = {{ method: "POST", agent: new http.Agent() }};
        http.request(`${{process.argv[1]}}/v1/messages`, options, (answer) => answer.resume())
            .end('{json.dumps(wire.chat_request("claude-sonnet-5"))}');
    """

    for app in ([Path(__file__).with_name("sdk_app.cjs")], ["-e", own_agent]):
        result = installation.run("run", *watching, "--", program, *app, plain_upstream.url)
        assert result.returncode == 0, result.stderr

    assert [row["identity"] for row in installation.rows("log")] == ["same"] * 5


def test_node_honours_no_proxy_and_the_proxys_login(installation, upstream, watching, upstream_ca):
    installation.configure({"proxy_login": "app:p@ss/word"})
    installation.env["NODE_EXTRA_CA_CERTS"] = str(upstream_ca)
    request = json.dumps({"method": "POST", "body": json.dumps(wire.chat_request())})
    script = f"fetch('{upstream.url}/v1/chat/completions', {request}).then((r) => r.text())"
    command = ["run", *watching, "--", needs.real_part("node20/bin/node"), "-e", script]

    assert "exchanges: 1" in installation.run(*command).stderr
    installation.env["NO_PROXY"] = "127.0.0.1"
    assert "no model traffic was seen.\n  NO_PROXY lets" in installation.run(*command).stderr
    assert len(upstream.seen) == 2


@pytest.mark.slow
def test_git_and_pip_keep_working(installation, upstream, upstream_ca):
    site, git = installation.folder / "site", needs.program("git")
    for command in (
        ["init", site],
        [
            "-C",
            site,
            "-c",
            "user.name=t",
            "-c",
            "user.email=t@example.com",
            "commit",
            "--allow-empty",
            "-m.",
        ],
        ["-C", site, "update-server-info"],
    ):
        subprocess.run([git, *command], check=True, capture_output=True, env=installation.env)
    [wheel] = Path(ensurepip.__file__).with_name("_bundled").glob("pip-*.whl")
    (site / wheel.name).symlink_to(wheel)
    upstream.answer = lambda seen: web.FileResponse(site / seen.path[1:].partition("?")[0])
    installation.env |= dict.fromkeys(("GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE"), str(upstream_ca))
    installation.env.pop("PIP_CERT", None)
    pip = [sys.executable, wheel / "pip", "--isolated", "--disable-pip-version-check", "download"]

    for command in (
        [git, "clone", f"{upstream.url}/.git", "clone"],
        [*pip, "--no-index", f"{upstream.url}/{wheel.name}"],
    ):
        result = installation.run("run", "--", *command, cwd=installation.folder)
        assert result.returncode == 0, result.stderr

    assert (installation.folder / "clone/.git/HEAD").exists()
    assert (installation.folder / wheel.name).read_bytes() == wheel.read_bytes()


@pytest.mark.parametrize(
    ("shell", "line"),
    [
        ("bash", 'eval "$({} env --shell bash)"; printenv SSL_CERT_FILE'),
        ("fish", "{} env --shell fish | source; printenv SSL_CERT_FILE"),
        ("pwsh", "{} env --shell powershell | Invoke-Expression; printenv SSL_CERT_FILE"),
    ],
)
def test_env_speaks_each_shell(installation, shell, line):
    program = needs.real_part("powershell/bin/pwsh") if shell == "pwsh" else needs.program(shell)
    awkward = installation.folder / "it's Ann’s $HOME `x` 数据"
    environment = installation.env | {
        "SERVEDBY_DATA_DIR": str(awkward),
        "DOTNET_ROOT": str(Path(program).parents[1] / "lib/dotnet"),
        "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
        "POWERSHELL_TELEMETRY_OPTOUT": "1",
        "POWERSHELL_UPDATECHECK": "Off",
    }

    result = subprocess.run(
        [program, "-c", line.format(BIN / "servedby")],
        env=environment,
        capture_output=True,
        text=True,
    )

    assert result.stdout.strip() == str(next(awkward.glob("bundles/*.pem"))), result.stderr
