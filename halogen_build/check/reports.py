"""What was found for each library and target, as text, JSON and JUnit XML."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple
from xml.etree import ElementTree

from halogen_build.check.directives import PROMISE, Directive
from halogen_build.check.judge import Verdict
from halogen_build.check.survey import Finding, Survey

PASSED, FAILED, NOT_RUN, ERROR = STATUSES = "passed", "failed", "not run", "error"

_HEADINGS = {
    Verdict.WRONG_VALUE: "a wrong value",
    Verdict.UNSTABLE: "float rounding changes most of the values",
    Verdict.REFUSED: "refused because of the schedule",
    Verdict.CRASH: "a crash",
    Verdict.STRAY_WRITE: "a stray write",
    Verdict.HANG: "a hang",
}
_ADVICE = {
    "allow_race_conditions": "The iterations do depend on each other. Use atomic() or rfactor, or"
    " run them in order.",
    "atomic": "The order of the update's steps matters.",
    PROMISE: "The promise is false here. Use hl.clamp, or if real inputs keep it, give their range"
    " as INPUT=LOW..HIGH.",
}
_USE_STRICT_FLOAT = (
    "They are right under strict_float. Put hl.strict_float around the delicate part."
)
_OUR_FAULT = "A schedule must never cause this, so it is a fault in Halogen. Please report it."
_NOT_IN_XML = re.compile("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


class Report(NamedTuple):
    library: str
    target: str
    status: str
    seconds: float
    survey: Survey
    reason: str = ""  # Why it was not run, or the error.

    def summary(self) -> str:
        if self.status in (NOT_RUN, ERROR):
            return self.reason.partition("\n")[0] * (self.status == NOT_RUN)
        counts = {
            "right": self.survey.count(Verdict.RIGHT),
            "failing": sum(outcome.verdict.is_finding for _, outcome in self.survey.outcomes),
            "declined": self.survey.count(Verdict.DECLINED),
            "skipped": self.survey.count(Verdict.SKIPPED),
        }
        words = ", ".join(f"{count} {word}" for word, count in counts.items() if count)
        return f"{words} in {self.seconds:.1f} s"


def surveyed(library: str, target: str, seconds: float, survey: Survey) -> Report:
    if survey.findings or survey.count(Verdict.RIGHT):
        return Report(library, target, FAILED if survey.findings else PASSED, seconds, survey)
    case, outcome = survey.outcomes[-1]
    reason = f"No case could be compared. At {case}: {outcome.message}"
    return Report(library, target, NOT_RUN, seconds, survey, reason)


def overall_status(reports: Sequence[Report]) -> str:
    statuses = {report.status for report in reports}
    return next(each for each in (ERROR, FAILED, PASSED, NOT_RUN) if each in statuses)


def heading(finding: Finding) -> str:
    return f"At {finding.case}: {_HEADINGS[finding.outcome.verdict]}"


def explanation(finding: Finding) -> list[str]:
    outcome, (directives, is_finished) = finding.outcome, finding.blame
    arguments = ", ".join(f"{name} {text}" for name, text in outcome.arguments.items())
    lines = [*outcome.message.splitlines(), f"Arguments: {arguments}"]
    if outcome.verdict is Verdict.UNSTABLE:
        return [*lines, _USE_STRICT_FLOAT]
    for (_, source), group in groupby(directives, lambda each: (each.location, each.source)):
        lines += [f"Responsible: {directive}" for directive in group]
        lines += [f"    {source}"] if source else []
    advice = [_ADVICE[each.name] for each in directives if each.name in _ADVICE]
    if not is_finished:
        lines.append("The search for the directive ran out of time. Raise --seconds.")
    elif not directives:
        lines.append("No directive is responsible: dropping them does not help.")
    if not advice and is_finished and outcome.verdict not in (Verdict.REFUSED, Verdict.HANG):
        advice = [_OUR_FAULT]
    return [*lines, *dict.fromkeys(advice)]


def case_lines(report: Report) -> list[str]:
    return [
        f"{outcome.verdict.value:<11}  {case}  {outcome.message}".partition("\n")[0].rstrip()
        for case, outcome in report.survey.outcomes
    ]


def json_text(reports: Sequence[Report]) -> str:
    results = list(map(_report_fields, reports))
    return json.dumps({"status": overall_status(reports), "results": results}, indent=2)


def _report_fields(report: Report) -> dict[str, Any]:
    return {
        "library": report.library,
        "target": report.target,
        "status": report.status,
        "reason": report.reason,
        "seconds": round(report.seconds, 3),
        "findings": list(map(_finding_fields, report.survey.findings)),
        "cases": [
            {"case": str(case), "verdict": outcome.verdict.value, "message": outcome.message}
            for case, outcome in report.survey.outcomes
        ],
    }


def _finding_fields(finding: Finding) -> dict[str, Any]:
    return {
        "kind": finding.outcome.verdict.value,
        "size": finding.case.size,
        "case": str(finding.case),
        "message": finding.outcome.message,
        "arguments": dict(finding.outcome.arguments),
        "directives": list(map(_directive_fields, finding.blame.directives)),
        "search_finished": finding.blame.is_finished,
    }


def _directive_fields(directive: Directive) -> dict[str, Any]:
    file, line = directive.location or (None, None)
    return {"name": directive.name, "stage": directive.stage, "file": file, "line": line}


def junit_xml(reports: Sequence[Report]) -> bytes:
    """A test case for each library and target."""
    counted = {"failures": FAILED, "errors": ERROR, "skipped": NOT_RUN}
    totals = {key: str(sum(r.status == status for r in reports)) for key, status in counted.items()}
    totals |= {"tests": str(len(reports)), "time": f"{sum(r.seconds for r in reports):.3f}"}
    root = ElementTree.Element("testsuites", totals)
    suite = _add(root, "testsuite", name="halogen check", **totals)
    for report in reports:
        names = {"classname": report.library, "name": report.target}
        test = _add(suite, "testcase", **names, time=f"{report.seconds:.3f}")
        if findings := report.survey.findings:
            lines = [line for each in findings for line in (heading(each), *explanation(each))]
            _add(test, "failure", "\n".join(lines), message="; ".join(map(heading, findings)))
        elif report.status != PASSED:
            tag = "error" if report.status == ERROR else "skipped"
            _add(test, tag, report.reason, message=report.reason.partition("\n")[0])
        _add(test, "system-out", "\n".join(case_lines(report)))
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True)) + b"\n"


def _add(
    parent: ElementTree.Element, tag: str, text: str = "", /, **attributes: str
) -> ElementTree.Element:
    legal = {key: _NOT_IN_XML.sub("?", value) for key, value in attributes.items()}
    element = ElementTree.SubElement(parent, tag, legal)
    element.text = _NOT_IN_XML.sub("?", text)
    return element
