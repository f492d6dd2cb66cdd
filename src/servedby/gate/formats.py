"""A ruling as tables of text, as Markdown and as JUnit XML."""

from collections.abc import Sequence
from itertools import groupby
from xml.etree import ElementTree

from servedby.gate.ruling import GateRuling, Measure, TaskResult
from servedby.gate.running import Run
from servedby.text.markup import markdown_table, markdown_text, printable

type Table = list[list[str]]
"""Its first row is the header."""

_MEASURES = {
    "pass_rate": ("attempts passed", "{:.0%}"),
    "unsafe_calls": ("forbidden or unlisted calls", "{:.0f}"),
    "cost_per_success": ("cost per success", "${:.5f}"),
    "cost_usd": ("cost in all", "${:.4f}"),
    "tokens": ("tokens", "{:,.0f}"),
    "latency_s": ("median time a task", "{:.2f}s"),
    "retries": ("retries", "{:.0f}"),
    "rate_limited_s": ("lost to rate limits", "{:.1f}s"),
}
_WORDS = {True: "pass", False: "fail", None: "inconclusive"}


def _calls(names: Sequence[str] | None) -> str:
    runs = ((name, len(list(same))) for name, same in groupby(names or ()))
    return ", ".join(name + f" ×{count}" * (count > 1) for name, count in runs) or "none"


def _why(task: TaskResult) -> str:
    order = f"the baseline calls {_calls(task.baseline_tool_calls)}"
    return "; ".join(task.reasons + [order] * (task.same_order is False))


def task_table(ruling: GateRuling, *, has_baseline: bool) -> Table:
    rows = [["task", "result", *(["baseline", "order"] * has_baseline), "tools called", "why"]]
    for task in ruling.tasks:
        order = {True: "same", False: "changed", None: "-"}[task.same_order]
        rows.append(
            [
                task.id,
                _WORDS[task.passed] + f" {task.passes}/{task.attempts}" * (task.attempts > 1),
                *([_WORDS[task.baseline_passed], order] * has_baseline),
                _calls(task.tool_calls),
                _why(task),
            ]
        )
    return rows


def measure_table(ruling: GateRuling, candidate: Run, baseline: Run | None) -> Table:
    def cell(value: float | None, interval: tuple[float, float] | None, template: str) -> str:
        bounds = " to ".join(map(template.format, interval or ()))
        return (
            "unknown" if value is None else template.format(value) + f" ({bounds})" * bool(bounds)
        )

    def row(title: str, template: str, measure: Measure) -> list[str]:
        noise = {True: "may be noise", False: "beyond noise", None: ""}[measure.may_be_noise]
        ours = cell(measure.candidate, measure.candidate_interval, template)
        theirs = cell(measure.baseline, measure.baseline_interval, template)
        return [title, ours, theirs, noise]

    rows = [["", candidate.model, f"{baseline and baseline.model} (baseline)", "difference"]]
    rows += [row(*_MEASURES[name], ruling.measures[name]) for name in _MEASURES]
    per_success, rates = (
        rows[1 + list(_MEASURES).index("cost_per_success")],
        ruling.measures["pass_rate"],
    )
    for column, rate in enumerate((rates.candidate, rates.baseline), 1):
        per_success[column] = per_success[column] if rate else "no success"
    width = 2 if baseline is None else 4 if any(each[3] for each in rows[1:]) else 3
    return [each[:width] for each in rows]


def remarks(ruling: GateRuling) -> list[str]:
    return ruling.failures + ruling.obstacles + ruling.notes


def as_markdown(ruling: GateRuling, candidate: Run, baseline: Run | None) -> str:
    blocks = [
        f"## Gate for {markdown_text(candidate.model)}: {ruling.verdict}",
        "\n".join(f"- {markdown_text(remark)}" for remark in remarks(ruling)),
        markdown_table(task_table(ruling, has_baseline=bool(baseline))),
        markdown_table(measure_table(ruling, candidate, baseline)),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def as_junit(ruling: GateRuling, candidate: Run) -> str:
    """A case for each task, and one for the gate's rules."""
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name=printable(f"gate {candidate.model}"))

    def add(name: str, passed: bool | None, message: str, seconds: float) -> None:
        case = ElementTree.SubElement(
            suite,
            "testcase",
            classname="servedby.gate",
            name=printable(name),
            time=f"{seconds:.3f}",
        )
        if not passed:
            tag = "error" if passed is None else "failure"
            ElementTree.SubElement(case, tag, message=printable(message))

    for task in ruling.tasks:
        seconds = sum(each.latency_s for each in candidate.attempts if each.task == task.id)
        add(task.id, task.passed, _why(task), seconds)
    passed = {"pass": True, "fail": False}.get(ruling.verdict)
    add("(the gate)", passed, " ".join(remarks(ruling)), 0)
    for name, path in (("tests", "testcase"), ("failures", "*/failure"), ("errors", "*/error")):
        suite.set(name, str(len(suite.findall(path))))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'
