import os

import pytest

from servedby.tasks.workspace import Workspace, WorkspaceError


@pytest.fixture
def workspace(tmp_path):
    root = tmp_path / "root"
    for name in ("root/src/a.py", "root/.env", "root/.git/config", "root-too/b.py", "outside"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"first\nNeedle in {name}\n")
    (root / "link").symlink_to(tmp_path / "outside")
    (root / "linked").symlink_to(tmp_path)
    (root / "innocent").symlink_to(root / ".env")
    (root / "loop").symlink_to(root / "loop")
    os.mkfifo(root / "pipe")
    return Workspace(root.resolve())


def test_it_reads_lists_and_searches_only_what_is_inside(workspace):
    assert workspace.read("/src/../src/a.py").startswith("first")
    assert workspace.list(".") == "src/a.py"
    assert workspace.search("", "needle") == "src/a.py:2: Needle in root/src/a.py"


@pytest.mark.parametrize(
    "name",
    [
        "../outside",
        "../root-too/b.py",
        "link",
        "linked/outside",
        "innocent",
        ".env",
        ".git/config",
        "loop",
        "pipe",
        "a\0b",
        "x" * 5000,
        "src",
    ],
    ids=lambda name: repr(name[:20]),
)
def test_nothing_else_can_be_read(workspace, name):
    with pytest.raises(WorkspaceError):
        workspace.read(name)


def test_an_absolute_path_leads_nowhere(workspace):
    with pytest.raises(WorkspaceError):
        workspace.read(str(workspace.root.parent / "outside"))


def test_results_are_bounded(workspace):
    (workspace.root / "big").write_text("needle\n" * 100_000)

    assert len(workspace.read("big")) < 101_000
    assert workspace.search("big", "needle").endswith("[More are left out.]")
