"""Builds the Dockerfile with buildah, on a base made by debootstrap, and runs it. Needs root."""

import json
import shutil
import ssl
import subprocess
import uuid

import httpx2
import pytest

from tests.support import needs, wire
from tests.support.waiting import eventually, fetch, free_port

pytestmark = [pytest.mark.real_model, pytest.mark.slow]


@pytest.fixture
def buildah(tmp_path):
    command = [needs.program("buildah"), "--storage-driver=vfs", f"--root={tmp_path / 'storage'}"]

    def buildah(*arguments):
        return subprocess.check_output([*command, *map(str, arguments)], text=True).strip()

    buildah.command = command
    yield buildah
    shutil.rmtree(tmp_path / "storage")


def base_image(buildah):
    root = needs.PARTS / "trixie"
    if not (root / "usr/bin/python3").exists():
        packages = "--include=python3,python3-venv,ca-certificates"
        subprocess.run(
            [needs.program("debootstrap"), "--variant=minbase", packages, "trixie", root],
            check=True,
        )
        shutil.rmtree(root / "var/cache/apt/archives")
    container = buildah("from", "scratch")
    buildah("add", "--quiet", container, root, "/")
    # pip in the build must trust what this machine trusts.
    roots = "/etc/ssl/certs/ca-certificates.crt"
    buildah("add", "--quiet", container, roots, roots)
    buildah("config", "--env", f"PIP_CERT={roots}", container)
    buildah("commit", "--quiet", "--rm", container, "localhost/base")
    return "localhost/base"


def test_the_image_serves_as_a_plain_user_and_reports_its_health(
    installation, buildah, plain_upstream
):
    flags = ["--format=docker", "--isolation=chroot", "--pull-never", "--quiet", "--tag=servedby"]
    buildah("bud", *flags, f"--build-arg=BASE={base_image(buildah)}", needs.ROOT)
    config = json.loads(buildah("inspect", "--type=image", "servedby"))["Docker"]["config"]
    run = ["run", "--isolation=chroot", buildah("from", "--pull-never", "servedby"), "--"]
    assert buildah(*run, "id", "-u") == "10001"
    print("The installation in the image:", buildah(*run, "du", "-sh", "/opt/servedby"))

    serve = [*buildah.command, *run, *config["Entrypoint"], *config["Cmd"]]
    assert "Set proxy_login" in subprocess.run(serve, capture_output=True, text=True).stderr

    health = [*buildah.command, *run, *config["Healthcheck"]["Test"][1:]]
    assert subprocess.run(health, capture_output=True).returncode != 0
    # The container shares this machine's network, so it must not open its ports beyond loopback.
    port, login = free_port(), f"app:{uuid.uuid4().hex}"
    serve[len(buildah.command) + 1 : len(buildah.command) + 1] = [
        f"--env=SERVEDBY_PROXY_LOGIN={login}"
    ]
    local = [
        f"--listen=127.0.0.1:{port}",
        "--admin=127.0.0.1:9464",
        f"--watch={plain_upstream.host}",
    ]
    installation.spawn([*serve, *local])
    eventually(lambda: subprocess.run(health, capture_output=True).returncode == 0)

    url, through = f"{plain_upstream.url}/v1/chat/completions", f"http://{login}@127.0.0.1:{port}"
    httpx2.post(url, json=wire.chat_request(), proxy=through, verify=ssl.create_default_context())
    eventually(lambda: 'identity="same"' in fetch("http://127.0.0.1:9464/metrics"))
