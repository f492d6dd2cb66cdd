"""A real toy model, under a name that promises more and under its own."""

import json

import pytest

from tests.support.llama import LlamaServer
from tests.support.probing import Prober

pytestmark = pytest.mark.real_model


@pytest.mark.slow
@pytest.mark.parametrize(
    ("weights", "name"),
    [
        ("135M-Q8_0", "gpt-5"),
        pytest.param("135M-Q4_0", "gpt-5-mini", marks=pytest.mark.slow),
        pytest.param("360M-Q8_0", "claude-opus-4-5", marks=pytest.mark.slow),
    ],
)
def test_a_toy_is_accused_under_a_larger_models_name(installation, weights, name):
    llama = LlamaServer(installation)
    llama.load(weights, "--alias", name)
    flags = ["--base-url", f"{llama.url}/v1", "--model", name, "--only", "floor", "--json"]

    result = installation.invoke("audit", *flags)

    finding, _marks = json.loads(result.stdout)["findings"]
    assert (result.exit_code, finding["kind"]) == (1, "fingerprint_changed")
    assert "dates right" in finding["summary"]


def test_a_toy_is_not_accused_under_its_own_name(installation):
    llama, name = LlamaServer(installation), "SmolLM2-135M-Instruct"
    llama.load("135M-Q8_0", "--alias", name)
    flags = ["--base-url", f"{llama.url}/v1", "--model", name, "--only", "floor"]

    [report] = installation.rows("audit", *flags)

    assert (report["verdict"], report["findings"]) == ("learning", [])
    assert Prober(installation, f"{llama.url}/v1", name).rounds("floor") == []
