"""A report as JUnit XML and as Markdown. Whatever a model wrote stays text in both."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from agent_adapter.authoring import printable

if TYPE_CHECKING:
    from ._report import EvalReport

# An underscore inside a word is no emphasis, and names stay readable in a terminal.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~@#$]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.")
_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_MAX_CELL_CHARS = 200


def _xml(text: str) -> str:
    return _NOT_XML.sub(lambda found: ascii(found[0])[1:-1], text)


def junit(report: EvalReport) -> str:
    errors = sum(bool(case.error) for case in report.cases)
    totals = {
        "tests": len(report.cases) + len(report.not_run),
        "failures": len(report.cases) - report.n_passed - errors,
        "errors": errors,
        "skipped": len(report.not_run),
        "time": f"{report.wall_s:.3f}",
    }
    root, name = Element("testsuites"), _xml(report.name)
    suite = SubElement(root, "testsuite", {k: str(v) for k, v in totals.items()}, name=name)
    for case in report.cases:
        timed = {"name": _xml(case.case_id), "time": f"{case.latency_s:.3f}"}
        test = SubElement(suite, "testcase", timed, classname=name)
        if not case.passed:
            fault = SubElement(
                test, "error" if case.error else "failure", message=_xml(case.reasons)
            )
            fault.text = _xml(f"input: {case.input}\nexpected: {case.expected}\nrun: {case.run_id}")
        SubElement(test, "system-out").text = _xml(case.output)
    for case_id in report.not_run:
        SubElement(SubElement(suite, "testcase", name=_xml(case_id), classname=name), "skipped")
    indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + tostring(root, "unicode") + "\n"


def as_text(value: object) -> str:
    """`value` on one line, with nothing that Markdown would make a link, markup or a new cell."""
    text = printable(" ".join(str(value).split()))
    text = text if len(text) <= _MAX_CELL_CHARS else text[:_MAX_CELL_CHARS] + "…"
    return _MARKUP.sub(lambda m: f"&#{ord(m[0])};", text)


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A Markdown table whose cells are plain text, whatever they hold."""
    lines = [header, ["---"] * len(header), *(list(map(as_text, row)) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def markdown(report: EvalReport) -> str:
    cost = f"${report.cost_usd:.4f}" + " or more" * any(not case.measured for case in report.cases)
    totals = f"{report.n_passed} of {len(report.cases)} passed, score {report.mean_score:.2f}"
    left = f" Interrupted: {len(report.not_run)} cases did not run." * bool(report.not_run)
    cases = (
        [c.case_id, "pass" if c.passed else "FAIL", f"{c.score or 0:.2f}", c.output, c.reasons]
        for c in sorted(report.cases, key=lambda case: case.passed)
    )
    parts = [f"# {as_text(report.name)}", f"{totals}, cost {cost}, {report.wall_s:.1f} s.{left}"]
    parts.append(markdown_table(["Case", "Result", "Score", "Output", "Why"], cases))
    for title, groups in (("Grader", report.by_grader), ("Tag", report.by_tag)):
        rows = (
            [name, f"{g.n_passed} of {g.n}", f"{g.mean_score:.2f}"] for name, g in groups.items()
        )
        parts += [markdown_table([title, "Passed", "Score"], rows)] * bool(groups)
    return "\n\n".join(parts) + "\n"
