"""Starts the upstream and each proxy, and accounts for all of their processes."""

import json
import socket
import sqlite3
import ssl
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import dataclass

import psutil

from servedby.demo.provider import loopback_tls
from tests.support import needs
from tests.support.product import BIN, only_probes
from tests.support.waiting import eventually, free_port

STREAMING = "def responseheaders(flow):\n    flow.response.stream = True\n"
NGINX = """
daemon off; master_process off; pid {folder}/nginx.pid;
events {{ worker_connections 4096; }}
http {{
  access_log off; client_max_body_size 0; client_body_buffer_size 4m; keepalive_requests 1000000;
  client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
  uwsgi_temp_path {folder}; scgi_temp_path {folder};
  map $http_upgrade $connection_wish {{ default upgrade; "" ""; }}
  upstream models {{ server {host}; keepalive 300; }}
  server {{
    listen 127.0.0.1:{port} ssl; ssl_certificate {chain}; ssl_certificate_key {chain};
    location / {{
      proxy_pass https://models; proxy_http_version 1.1; proxy_buffering off;
      proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection $connection_wish;
    }}
  }}
}}
"""


@dataclass
class Contender:
    name: str
    url: str
    tls: ssl.SSLContext
    process: subprocess.Popen | None = None
    proxy: str | None = None
    sent: int = 0

    def processes(self):
        root = self.process and psutil.Process(self.process.pid)
        return [root, *root.children(recursive=True)] if root else []

    def cpu_s(self):
        return sum(sum(each.cpu_times()[:2]) for each in self.processes())

    def memory_mb(self):
        return sum(each.memory_info().rss for each in self.processes()) / 2**20

    def settle(self):
        """Wait for the work that is done after an answer."""
        time.sleep(0.1)

    def skimmed(self):
        return 0


class Servedby(Contender):
    def logged(self):
        with closing(sqlite3.connect(self.database)) as db:
            return db.execute("SELECT coalesce(sum(exchanges), 0) FROM targets").fetchone()[0]

    def settle(self):
        eventually(lambda: self.logged() == self.sent)

    def skimmed(self):
        return round(self.served.metric("servedby_skimmed_total"))


class Field:
    def __init__(self, installation):
        self.installation, self.folder = installation, installation.folder
        _, self.ca = loopback_tls(self.folder)
        self.chain = self.folder / "fake-provider.pem"
        port, other_port = free_port(), free_port()
        self.host, self.unwatched_url = f"127.0.0.1:{port}", f"https://127.0.0.1:{other_port}"
        module = "benchmarks.overhead.provider"
        self._start([sys.executable, "-m", module, self.chain, port, other_port], other_port)

    def _start(self, command, port):
        def is_listening():
            with socket.socket() as trial:
                return trial.connect_ex(("127.0.0.1", port)) == 0

        quiet = subprocess.DEVNULL
        process = self.installation.spawn(list(map(str, command)), stdout=quiet, stderr=quiet)
        eventually(is_listening, 180)
        return process

    def _trusting(self, *more):
        context = ssl.create_default_context(cafile=self.ca)
        for path in more:
            context.load_verify_locations(path)
        return context

    def direct(self):
        return Contender("direct", f"https://{self.host}", self._trusting())

    def nginx(self):
        port, settings = free_port(), self.folder / "nginx.conf"
        settings.write_text(NGINX.format(port=port, **vars(self)))
        process = self._start([needs.program("nginx"), "-e", "stderr", "-c", settings], port)
        return Contender("nginx", f"https://127.0.0.1:{port}", self._trusting(), process)

    def mitmdump(self):
        port, script = free_port(), self.folder / "streaming.py"
        script.write_text(STREAMING)
        command = [BIN / "mitmdump", "--quiet", "-s", script, "--listen-host", "127.0.0.1"]
        command += ["-p", port, "--allow-hosts", self.host]
        process = self._start(
            [*command, "--set", f"ssl_verify_upstream_trusted_ca={self.ca}"], port
        )
        eventually((self.folder / ".mitmproxy/mitmproxy-dhparam.pem").exists)
        tls = self._trusting(self.folder / ".mitmproxy/mitmproxy-ca-cert.pem")
        return Contender(
            "mitmdump", f"https://{self.host}", tls, process, f"http://127.0.0.1:{port}"
        )

    def litellm(self):
        port, settings = free_port(), self.folder / "litellm.yaml"
        route = {"model": "openai/gpt-4o", "api_base": f"https://{self.host}/v1", "api_key": "none"}
        general = {"master_key": "sk-benchmark-" + "0123456789" * 4}
        models = [{"model_name": "gpt-4o", "litellm_params": route}]
        settings.write_text(json.dumps({"model_list": models, "general_settings": general}))
        offline = ["LITELLM_LOCAL_MODEL_COST_MAP=True", f"SSL_CERT_FILE={self.ca}"]
        command = ["env", *offline, needs.ROOT / ".tools/litellm/bin/litellm", "--config", settings]
        process = self._start([*command, "--host", "127.0.0.1", "--port", port], port)
        return Contender("LiteLLM", f"http://127.0.0.1:{port}", self._trusting(), process)

    def servedby(self, installation):
        # Probes go out only when a workload orders them.
        installation.configure({"probes": only_probes()})
        served = installation.serve("--watch", self.host, "--upstream-ca", self.ca)
        tls = self._trusting(served.ca)
        contender = Servedby("servedby", f"https://{self.host}", tls, served.process, served.url)
        contender.served, contender.database = served, installation.data_dir / "servedby.db"
        installation.rows("status")
        return contender
