"""Files as people save them give what a clean one gives, or a message that names the cause."""

import json

import pytest

from servedby.config import Config
from servedby.config.documents import read_document
from servedby.core.errors import SetupError
from servedby.probes.bank.files import read_bank
from servedby.probes.canary.suite import load_suite
from servedby.tasks.files import load_tasks
from tests.support import wire
from tests.support.models import Endpoint
from tests.support.needs import ROOT

CSV = "id,prompt,keywords\na,中国的首都,北京\nb,Tea?,tea\n"
JSON = '[\n{"id": "a", "prompt": "中国的首都", "keywords": ["北京"]}\n]'


def suite(path):
    return {name: item.question for name, item in load_suite(path, wire.HASHER).items.items()}


def bank(path):
    (prompts := path.with_name("prompts.jsonl")).write_text('{"cell": "a", "prompt": "Pick."}')
    return read_bank(path, prompts, "ours")


FILES = {
    "config.yaml": (
        "# 配置\nwatch: [a.example]\n",
        lambda p: read_document(p, Config, if_empty={}),
    ),
    "suite.csv": (CSV, suite),
    "suite.json": (JSON, suite),
    "tasks.yaml": ("# 任务\n" + (ROOT / "probes/gate/tasks.yaml").read_text(), load_tasks),
    "bank.jsonl": ('{"model": "m", "counts": {"a": {"红": 3}}}\n', bank),
}


def read_as(folder, name, content, kind=None):
    (path := folder / name).write_bytes(content)
    return FILES[kind or name][1](path)


@pytest.mark.parametrize("name", FILES)
def test_encodings_line_ends_and_the_case_of_a_name(tmp_path, name):
    text = FILES[name][0]
    clean = read_as(tmp_path, name, text.encode())

    for encoding in ("utf-8-sig", "utf-16"):
        saved = f"\r\n{text}\n\n".replace("\n", "\r\n").encode(encoding)
        assert read_as(tmp_path, name.upper(), saved, name) == clean
    with pytest.raises(SetupError, match=r"line \d+: not UTF-8 text; save the file as UTF-8"):
        read_as(tmp_path, name, text.encode("gbk", "replace"))


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("suite.csv", CSV.replace(",", ";")),
        ("suite.csv", "sep=;\n" + CSV.replace(",", ";")),
        ("suite.csv", CSV.replace("id,prompt", "ID, Prompt")),
        ("suite.csv", CSV.replace("\n", ",\n,,,\n")),
        ("suite.csv", f"Our questions, by id\n,,\n{CSV}"),
        ("suite.json", JSON.replace("]}", "],},")),
    ],
)
def test_what_spreadsheets_and_hands_add(tmp_path, name, saved):
    assert read_as(tmp_path, name, saved.encode()) == read_as(
        tmp_path, name, FILES[name][0].encode()
    )


def test_a_har_file_in_another_encoding_is_not_misread(installation, tmp_path):
    answer = json.dumps(wire.chat_answer(text="北京"), ensure_ascii=False).encode()
    path = wire.write_har(tmp_path / "a.har", [wire.capture(), wire.capture(response=answer)])
    path.write_bytes(json.dumps(json.loads(path.read_text()), ensure_ascii=False).encode("gbk"))

    result = installation.invoke("import", path)

    assert "entry 2: it is not UTF-8 text" in result.stderr
    assert len(installation.rows("log")) == 1


@pytest.mark.parametrize("ending", ["", "/", "/v1", "/v1/", "/v1/chat/completions"])
def test_a_base_url_with_or_without_its_version(installation, plain_upstream, ending):
    plain_upstream.answer = Endpoint()
    flags = ["--base-url", plain_upstream.url + ending, "--model", "m", "--only", "tokens"]

    assert installation.invoke("audit", *flags).exit_code == 0
    assert {seen.path for seen in plain_upstream.seen} == {"/v1/chat/completions"}
