"""A real Prometheus and Alertmanager with our shipped configs and rules, only faster."""

import json
import subprocess
from urllib.parse import urlencode

from tests.support import needs
from tests.support.waiting import eventually, fetch, free_port


def _adapted(installation, name, changes):
    text = (needs.ROOT / "proxy" / name).read_text()
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, str(new))
    (installation.folder / name).write_text(text)
    return installation.folder / name


def _start(installation, program, *flags):
    address = f"127.0.0.1:{free_port()}"
    command = [needs.program(program), f"--web.listen-address={address}", *flags]
    installation.spawn(command, stderr=subprocess.DEVNULL)
    eventually(lambda: fetch(f"http://{address}/-/ready"))
    return address


def alertmanager(installation, receiver_host, more_changes=()):
    """Returns its address."""
    changes = {"30s": "2s", " 5m": " 2s", "15m": "40s", "127.0.0.1:5001": receiver_host}
    changes.update(more_changes)
    return _start(
        installation,
        "prometheus-alertmanager",
        f"--config.file={_adapted(installation, 'alertmanager.yml', changes)}",
        f"--storage.path={installation.folder / 'alerts'}",
        "--cluster.listen-address=",
    )


class Prometheus:
    def __init__(self, installation, *admin_ports, alertmanager=None):
        changes = {
            "15s": "1s",
            '"127.0.0.1:9464"': ", ".join(f'"127.0.0.1:{port}"' for port in admin_ports),
            '"127.0.0.1:9093"': f'"{alertmanager}"' if alertmanager else "",
            "../grafana": needs.ROOT / "grafana",
        }
        self._url = "http://" + _start(
            installation,
            "prometheus",
            f"--config.file={_adapted(installation, 'prometheus.yml', changes)}",
            f"--storage.tsdb.path={installation.folder / 'tsdb'}",
        )

    def query(self, expression):
        answer = fetch(f"{self._url}/api/v1/query?{urlencode({'query': expression})}")
        assert answer, f"Prometheus refused {expression}"
        return json.loads(answer)["data"]["result"]

    def alerts_ever_fired(self):
        fired = self.query('max_over_time(ALERTS{alertstate="firing"}[1h])')
        return {(each["metric"]["alertname"], each["metric"]["severity"]) for each in fired}
