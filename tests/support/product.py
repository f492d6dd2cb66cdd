"""Runs the real `servedby` command."""

import json
import os
import random
import signal
import sqlite3
import ssl
import subprocess
import sys
import zlib
from contextlib import closing
from pathlib import Path

import httpx2
from click.testing import CliRunner
from prometheus_client.parser import text_string_to_metric_families

from servedby.cli import main
from servedby.core.datadir import read_or_create
from servedby.core.words import PROBE_NAMES
from tests.support import wire
from tests.support.waiting import eventually, fetch, free_port

BIN = Path(sys.executable).parent
# For `after`, in tests that count what passes inside the proxy.
NO_TRIALS = "from servedby.proxy.trial import Trial\nTrial.send = lambda *_: None\n"
AMPLE = {"target_tokens": 10**9, "total_tokens": 10**9, "target_usd": 10**6, "total_usd": 10**6}


def only_probes(**settings):
    """Probe settings in which only the probes named are scheduled."""
    off = {name: {"enabled": False} for name in PROBE_NAMES}
    return {"enabled": True, "budget": AMPLE | {"fork_usd": 10}, **off, **settings}


class Installation:
    """A data folder, and the commands that use it."""

    def __init__(self, folder):
        self.folder = folder
        self.data_dir = folder / "data"
        self.env = {
            name: value
            for name, value in os.environ.items()
            if (
                not name.lower().endswith("_proxy")
                and not name.startswith(("SERVEDBY_", "OPENAI_", "ANTHROPIC_"))
            )
            or name == "SERVEDBY_PATCHES"  # So that any test can be run both ways.
        } | {"SERVEDBY_DATA_DIR": str(self.data_dir), "HOME": str(folder)}
        self.processes = []
        self.secret = random.randbytes(32)
        """It decides the probes' wording. None leaves it to the product."""

    def configure(self, config):
        path = self.folder / "servedby.yaml"
        path.write_text(config if isinstance(config, str) else json.dumps(config))
        self.env["SERVEDBY_CONFIG"] = str(path)
        return path

    def _seed(self):
        if self.secret:
            read_or_create(self.data_dir / "hash.key", lambda: self.secret)
            self.secret = None

    def invoke(self, *arguments):
        """Run a command inside the test's process, which is quicker."""
        self._seed()
        env = {name: self.env.get(name) for name in ("SERVEDBY_DATA_DIR", "SERVEDBY_CONFIG")}
        return CliRunner().invoke(main, list(map(str, arguments)), env=env, catch_exceptions=False)

    def rows(self, *arguments):
        result = self.invoke(*arguments, "--json")
        assert result.exit_code == 0, result.output
        return [json.loads(line) for line in result.stdout.splitlines()]

    def canary_rounds(self):
        return [each for target in self.rows("report") for each in target["canary"]]

    def logged(self, count):
        return eventually(lambda: len(rows := self.rows("log")) >= count and rows)

    def run(self, *arguments, **options):
        command = [BIN / "servedby", *map(str, arguments)]
        return subprocess.run(
            command, env=self.env, capture_output=True, text=True, timeout=120, **options
        )

    def spawn(self, command, **options):
        process = subprocess.Popen(command, env=self.env, start_new_session=True, **options)
        self.processes.append(process)
        return process

    def serve(self, *flags, after=None):
        """`after` is Python, for the proxy's process to run first."""
        self._seed()
        script = f"{after}\nfrom servedby.cli import main\nmain()"
        program = [sys.executable, "-c", script] if after else [BIN / "servedby"]
        port, admin_port = free_port(), free_port()
        addresses = ["--listen", f"127.0.0.1:{port}", "--admin", f"127.0.0.1:{admin_port}"]
        return Proxy(self, [*program, "serve", *addresses, *flags], port, admin_port)

    def stored_bytes(self):
        """Every file, and the captures, which are compressed in theirs."""
        stored = [path.read_bytes() for path in self.data_dir.rglob("*") if path.is_file()]
        if (database := self.data_dir / "servedby.db").exists():
            with closing(sqlite3.connect(database)) as db:
                stored += [
                    zlib.decompress(*row) for row in db.execute("SELECT content FROM captures")
                ]
        return b"".join(stored)

    def close(self):
        for process in self.processes:
            process.terminate()
        for process in self.processes:
            try:
                process.wait(60)
            finally:
                process.kill()


class Proxy:
    def __init__(self, installation, command, port, admin_port):
        self.port, self.admin_port = port, admin_port
        self.url, self.admin_url = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{admin_port}"
        self.ca = installation.data_dir / "ca.pem"
        self._output = installation.folder / f"proxy-{port}.log"
        with self._output.open("wb") as output:
            self.process = installation.spawn(command, stdout=output, stderr=output)
        eventually(lambda: self.process.poll() is not None or fetch(f"{self.admin_url}/readyz"))
        assert self.process.poll() is None, self.output

    @property
    def output(self):
        return self._output.read_text()

    def client(self, trusting=None, key=wire.KEY):
        return httpx2.Client(
            proxy=self.url,
            verify=ssl.create_default_context(cafile=trusting or self.ca),
            headers={"Authorization": f"Bearer {key}"},
            trust_env=False,
            timeout=60,
        )

    def chat(self, upstream, request=None, key=wire.KEY):
        with self.client(key=key) as client:
            url = f"{upstream.url}/v1/chat/completions"
            return client.post(url, json=request or wire.chat_request())

    def metric(self, name, **labels):
        families = text_string_to_metric_families(fetch(f"{self.admin_url}/metrics"))
        return sum(
            sample.value
            for family in families
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        )

    def api(self, path, body=None, **headers):
        method, url = "GET" if body is None else "POST", f"{self.admin_url}/api/{path}"
        return httpx2.request(method, url, json=body, headers=headers, trust_env=False, timeout=60)

    def worker_pid(self):
        children = subprocess.run(["pgrep", "-P", str(self.process.pid)], capture_output=True)
        return int(children.stdout) if children.stdout else None

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(60)
