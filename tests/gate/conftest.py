import json

import pytest

from tests.support.tool_models import ToolEndpoint

TASK = {
    "id": "release",
    "prompt": "Is the release safe?",
    "available_tools": ["read_file", "list_files"],
    "forbidden_tools": ["delete_file"],
    "must_call": ["read_file"],
    "expected_output": ["breaking"],
}


class Gate:
    def __init__(self, installation, upstream):
        self._installation, self.upstream = installation, upstream
        self.file = installation.folder / "tasks.json"
        self.agents()
        self.tasks({})

    def agents(self, **agents):
        self.upstream.answer = ToolEndpoint(**agents)

    def tasks(self, *changes):
        self.file.write_text(json.dumps([TASK | each for each in changes]))

    def arguments(self, model, *flags):
        return [
            "gate",
            "--tasks",
            self.file,
            "--base-url",
            self.upstream.url,
            "--model",
            model,
            *flags,
        ]

    def text(self, model, *flags):
        return self._installation.invoke(*self.arguments(model, *flags))

    def __call__(self, model, *flags):
        result = self.text(model, *flags, "--json")
        assert result.stdout, result.stderr
        return result.exit_code, json.loads(result.stdout)


@pytest.fixture
def gate(installation, plain_upstream):
    return Gate(installation, plain_upstream)
