"""The manifests fit Kubernetes' own schemas, and the product runs as they describe."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import httpx2
import kubernetes_validate
import pytest
from ruamel.yaml import YAML

from servedby.cli import main
from servedby.cli.serve import serve
from servedby.config import load_config
from servedby.core.datadir import DataDir
from servedby.proxy.ports import check_exposure
from tests.support import needs, wire
from tests.support.needs import ROOT
from tests.support.product import BIN, Proxy
from tests.support.waiting import eventually, free_port

OLDEST, NEWEST = "1.30", kubernetes_validate.utils.latest_version()
TEXT = (ROOT / "proxy/kubernetes/servedby.yaml").read_text()


def parsed(text):
    """By kind, and what the name has after `servedby`."""
    return {
        each["kind"] + each["metadata"]["name"].removeprefix("servedby"): each
        for each in YAML(typ="safe").load_all(text)
    }


OBJECTS = parsed(TEXT)
TEMPLATE = OBJECTS["Deployment"]["spec"]["template"]
POD = TEMPLATE["spec"]
[CONTAINER] = POD["containers"]
PORTS = {each["name"]: each["containerPort"] for each in CONTAINER["ports"]}
MOUNTS = {each["name"]: each["mountPath"] for each in CONTAINER["volumeMounts"]}
VOLUMES = {each["name"]: each for each in POD["volumes"]}


def mounted(root, database):
    """Write the volumes under `root` as the kubelet would. Return the container's variables."""
    secret = {"database": database, "proxy-login": "app:password", "admin-token": "token"}
    files = {
        f"{MOUNTS['secrets']}/{each['path']}": secret[each["key"]]
        for each in VOLUMES["secrets"]["secret"]["items"]
    }
    for name, text in OBJECTS["ConfigMap"]["data"].items():
        files[f"{MOUNTS['config']}/{name}"] = text.replace("file: /", f"file: {root}/")
    for path, text in files.items():
        (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        (root / path[1:]).write_text(text)
    return {each["name"]: f"{root}{each['value']}" for each in CONTAINER["env"]}


def flags(container):
    command, *arguments = container["args"]
    assert command == serve.name
    # Under the root's settings, since click keeps the first help option that it makes.
    return serve.make_context(command, arguments, **main.context_settings).params


@pytest.mark.parametrize("version", [OLDEST, NEWEST])
def test_they_fit_the_schemas(version):
    for each in OBJECTS.values():
        assert version.startswith(kubernetes_validate.validate(each, version, strict=True))


@pytest.mark.parametrize(
    ("right", "wrong"),
    [("readinessProbe", "readynessProbe"), ("sessionAffinity", "affinity"), ("s: 2\n", "s: two\n")],
)
def test_a_misspelt_field_or_a_wrong_type_is_refused(right, wrong):
    [changed] = (v for k, v in parsed(TEXT.replace(right, wrong)).items() if v != OBJECTS[k])

    with pytest.raises(kubernetes_validate.ValidationError, match=wrong.split()[-1]):
        kubernetes_validate.validate(changed, NEWEST, strict=True)


def test_the_sidecar_in_the_docs_fits_the_schema_and_the_command():
    page = (ROOT / "docs/production.md").read_text()
    [text] = re.findall(r"```yaml\n(spec:.*?)```", page, re.DOTALL)
    pod = parsed(f"apiVersion: v1\nkind: Pod\nmetadata: {{name: servedby}}\n{text}")["Pod"]

    kubernetes_validate.validate(pod, OLDEST, strict=True)
    assert flags(pod["spec"]["initContainers"][0])["upstream"]


def test_the_product_takes_their_config_and_arguments(tmp_path):
    variables = mounted(tmp_path, "postgresql://db")
    given = flags(CONTAINER)
    config = load_config(tmp_path / variables["SERVEDBY_CONFIG"], DataDir(tmp_path))

    check_exposure(config.model_copy(update={key: given[key] for key in ("listen", "admin")}))
    assert config.database.reveal("database") == "postgresql://db"
    assert {"proxy": given["listen"].port, "admin": given["admin"].port} == PORTS
    # The worker then has 13 seconds for its last stores and notifications.
    stopping_s = CONTAINER["lifecycle"]["preStop"]["sleep"]["seconds"] + config.drain_s + 13
    assert stopping_s < POD["terminationGracePeriodSeconds"]


def test_their_names_refer_to_each_other_and_to_the_image():
    monitor = YAML(typ="safe").load(ROOT / "proxy/kubernetes/podmonitor.yaml")["spec"]
    [scraped] = monitor["podMetricsEndpoints"]
    labels, image = TEMPLATE["metadata"]["labels"], (ROOT / "Dockerfile").read_text()
    spec = {kind: each.get("spec") for kind, each in OBJECTS.items()}
    selectors = [each["selector"] for each in (spec["Deployment"], spec["PodDisruptionBudget"])]
    selectors += [monitor["selector"], spec["NetworkPolicy"]["podSelector"]]
    secret = VOLUMES["secrets"]["secret"]

    assert [each["matchLabels"] for each in selectors] == [labels] * 4
    assert spec["Service"]["selector"] == spec["Service-pods"]["selector"] == labels
    assert set(re.findall(r"\b(?:port|targetPort): ([a-z]+)", TEXT)) == PORTS.keys()
    assert MOUNTS.keys() == VOLUMES.keys()
    assert VOLUMES["config"]["configMap"]["name"] == OBJECTS["ConfigMap"]["metadata"]["name"]
    assert (labels[monitor["jobLabel"]], scraped["port"]) == ("servedby", "admin")
    assert scraped["authorization"]["credentials"]["name"] == secret["secretName"]
    assert scraped["authorization"]["credentials"]["key"] in [i["key"] for i in secret["items"]]
    assert "USER {runAsUser}:{runAsGroup}".format(**POD["securityContext"]) in image
    assert f"SERVEDBY_DATA_DIR={MOUNTS['data']}\n" in image


def test_prometheus_takes_the_scrape_config():
    path = ROOT / "proxy/prometheus.kubernetes.yml"
    command = [needs.program("promtool"), "check", "config", "--syntax-only", path]

    assert subprocess.run(command).returncode == 0


@pytest.mark.slow
def test_a_pod_starts_empty_answers_its_probes_and_drains(
    installation, postgres, upstream, watching
):
    installation.env |= mounted(installation.folder, postgres.new_database())
    ports = {name: free_port() for name in PORTS}
    on_loopback = {f"0.0.0.0:{PORTS[name]}": f"127.0.0.1:{ports[name]}" for name in PORTS}
    arguments = [on_loopback.get(each, each) for each in CONTAINER["args"]]
    pod = Proxy(installation, [BIN / "servedby", *arguments, *watching], *ports.values())

    def status(path, **headers):
        return httpx2.get(pod.admin_url + path, headers=headers, trust_env=False).status_code

    assert status(CONTAINER["startupProbe"]["httpGet"]["path"], Host="10.0.0.7:9464") == 200
    assert (status("/metrics"), status("/metrics", Authorization="Bearer token")) == (401, 200)
    eventually(lambda: "Probing is off" in pod.output)
    logged = pod.output
    for probe in ("readinessProbe", "livenessProbe"):
        assert status(CONTAINER[probe]["httpGet"]["path"], Host="10.0.0.7:9464") == 200

    has_arrived, may_answer = Event(), Event()
    upstream.answer = lambda _: (has_arrived.set(), may_answer.wait(60), wire.chat_answer())[-1]
    pod.url = pod.url.replace("//", "//app:password@")
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(pod.chat, upstream)
        assert has_arrived.wait(60)
        assert pod.output == logged, "the kubelet's probes would fill the log"
        pod.process.terminate()
        eventually(lambda: "Waiting for 1 requests" in pod.output)
        may_answer.set()

    assert (asking.result().status_code, pod.process.wait(60)) == (200, 0)
    assert len(installation.rows("log")) == 1
