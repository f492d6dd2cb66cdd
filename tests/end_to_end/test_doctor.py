import json
import socket
import ssl

import pytest
from websockets.sync.client import connect

from servedby.config.hosts import looks_like_a_model_api
from tests.support import needs, wire
from tests.support.sockets import PATH
from tests.support.waiting import eventually


def examined(installation):
    result = installation.run("doctor", "--json")
    rows = [json.loads(line) for line in result.stdout.splitlines()]
    failed = {row["check"]: row["detail"] for row in rows if row["state"] == "fail"}
    assert result.returncode == bool(failed), result.stderr
    return failed, [row["check"] for row in rows if row["state"] == "pass"]


@pytest.mark.parametrize("node", ["node20", "node24"])
def test_it_proves_capture_and_leaves_no_trace(installation, proxy, node):
    installation.env["PATH"] = f"{needs.real_part(f'{node}/bin')}:{installation.env['PATH']}"

    failed, passed = examined(installation)

    assert failed == {}
    assert passed == ["config", "store", "proxy", "environment", "patches"] + [
        f"{client} over {transport}"
        for client in ("Python", "Node", "curl")
        for transport in ("HTTP", "WebSocket")
    ]
    assert installation.rows("log") == []


def test_a_shell_that_was_set_up_by_halves_gets_each_remedy(installation, proxy):
    installation.env |= {
        "PATH": f"{needs.real_part('node20/bin')}:{installation.env['PATH']}",
        "HTTPS_PROXY": proxy.url,
        "CURL_CA_BUNDLE": str(proxy.ca),
        "NO_PROXY": "localhost,.openai.com,nai.com",
    }

    failed, passed = examined(installation)

    assert failed["environment"].endswith("Remove .openai.com from it.")
    for transport in ("HTTP", "WebSocket"):
        assert f"Set SSL_CERT_FILE={proxy.ca}" in failed[f"Python over {transport}"]
        assert "did not use the proxy" in failed[f"Node over {transport}"]
        assert f"curl over {transport}" in passed


@pytest.mark.slow
def test_it_names_a_bad_config_a_busy_port_a_damaged_store_and_an_unwatched_relay(installation):
    installation.configure({"lissen": 1})
    assert "did you mean listen?" in examined(installation)[0]["config"]

    installation.data_dir.mkdir(exist_ok=True)
    (installation.data_dir / "servedby.db").write_bytes(b"not a database" * 100)
    installation.env["OPENAI_BASE_URL"] = "https://user:secret@relay.example.com/v1"
    with socket.create_server(("127.0.0.1", 0)) as taken:
        installation.configure({"listen": taken.getsockname()[1], "admin": 0})
        failed, _ = examined(installation)

    assert list(failed) == ["store", "listen port", "environment"]
    assert failed["environment"].endswith("the flag --watch relay.example.com")


@pytest.mark.slow
def test_base_url_mode_is_no_fault(installation, plain_upstream):
    proxy = installation.serve("--upstream", plain_upstream.url)
    installation.configure({"listen": proxy.port})
    installation.env["OPENAI_BASE_URL"] = f"http://localhost:{proxy.port}/v1"

    assert examined(installation)[0] == {}
    assert f"{proxy.url} as its base URL" in installation.invoke("env").stderr


@pytest.mark.slow
def test_a_client_that_is_itself_broken_is_not_said_to_bypass_us(installation, proxy):
    installation.env["PATH"] = f"{needs.real_part('node20/bin')}:{installation.env['PATH']}"
    installation.env["NODE_OPTIONS"] = "--require no-such-module"

    failed, _ = examined(installation)

    assert "Cannot find module 'no-such-module'" in failed["Node over HTTP"]


@pytest.mark.slow
def test_a_websocket_client_that_rejects_our_ca_is_named(installation, proxy, upstream):
    """Field case 16."""
    assert proxy.chat(upstream).status_code == 200
    installation.logged(1)
    assert installation.rows("status")[0]["coverage"] == "complete"

    with pytest.raises(ssl.SSLCertVerificationError):
        connect(f"wss://{upstream.host}{PATH}", proxy=proxy.url, ssl=ssl.create_default_context())

    assert eventually(lambda: proxy.metric("servedby_unobserved_total", reason="client_tls")) == 1
    assert installation.rows("status")[0]["coverage"] == "incomplete"
    shown = installation.invoke("status").stdout
    assert f"Coverage is incomplete.\nUnobserved: {upstream.host}, 1×" in shown
    assert "ca.pem from the data folder, for WebSockets too" in shown
    assert proxy.api("overview").json()["unobserved"][0]["host"] == upstream.host
    assert upstream.host in examined(installation)[0]["coverage"]


def test_a_model_api_that_only_passes_through_is_named(installation, proxy, plain_upstream):
    proxy.chat(plain_upstream, wire.chat_request())
    # Nothing is sent through this tunnel, so the proxy connects nowhere.
    with socket.create_connection(("127.0.0.1", proxy.port)) as tunnel:
        tunnel.sendall(b"CONNECT llm.relay.invalid:443 HTTP/1.1\r\n\r\n")
        tunnel.recv(4096)

        eventually(lambda: "--watch llm.relay.invalid" in installation.invoke("status").stdout)
    assert f"--watch {plain_upstream.host}" in installation.invoke("status").stdout


@pytest.mark.parametrize(
    ("hosts", "expected"),
    [
        ("api.novelty.ai openai-proxy.corp.example litellm.example.org one-api.example.cn", True),
        ("pypi.org github.com auth.openai.com claude.ai statsig.anthropic.com", False),
        ("enrollment.example.com docs.litellm.ai api.stripe.com ab.chatgpt.com", False),
    ],
)
def test_which_hosts_look_like_a_model_api(hosts, expected):
    assert {looks_like_a_model_api(host) for host in hosts.split()} == {expected}
