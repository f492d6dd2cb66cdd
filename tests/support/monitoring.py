"""A real Prometheus with our shipped config and rules, only scraping faster."""

import json
import subprocess
from urllib.parse import urlencode

from tests.support import needs
from tests.support.waiting import eventually, fetch, free_port


class Prometheus:
    def __init__(self, installation, admin_port):
        config = installation.folder / "prometheus.yml"
        config.write_text(
            (needs.ROOT / "proxy/prometheus.yml")
            .read_text()
            .replace("15s", "1s")
            .replace("9464", str(admin_port))
            .replace("../grafana", str(needs.ROOT / "grafana"))
        )
        address = f"127.0.0.1:{free_port()}"
        self._url = f"http://{address}"
        command = [
            needs.program("prometheus"),
            f"--config.file={config}",
            f"--storage.tsdb.path={installation.folder / 'tsdb'}",
            f"--web.listen-address={address}",
        ]
        installation.spawn(command, stderr=subprocess.DEVNULL)
        eventually(lambda: fetch(f"{self._url}/-/ready"))

    def query(self, expression):
        answer = fetch(f"{self._url}/api/v1/query?{urlencode({'query': expression})}")
        assert answer, f"Prometheus refused {expression}"
        return json.loads(answer)["data"]["result"]

    def alerts_ever_fired(self):
        fired = self.query('max_over_time(ALERTS{alertstate="firing"}[1h])')
        return {(each["metric"]["alertname"], each["metric"]["severity"]) for each in fired}
