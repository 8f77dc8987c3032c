"""Shows each check as it finishes, with its findings, and sums them up."""

from __future__ import annotations

from collections.abc import Sequence

import click

from halogen_build.check import reports
from halogen_build.check.judge import Verdict
from halogen_build.check.reports import Report
from halogen_build.cli.cells import Cell
from halogen_build.cli.progress import Progress
from halogen_build.cli.status_line import StatusLine

_COLOURS = dict(zip(reports.STATUSES, ("green", "red", "yellow", "red"), strict=True))


class CheckProgress:
    def __init__(
        self, cells: Sequence[Cell], status: StatusLine, is_verbose: bool, is_quiet: bool
    ) -> None:
        self._status, self._is_verbose, self._is_quiet = status, is_verbose, is_quiet
        self._progress = Progress([(cell.library, cell.target) for cell in cells], _COLOURS)

    def report(self, report: Report, printed: str) -> None:
        self._status.clear()
        if not self._is_quiet:
            self._progress.show(report.status, (report.library, report.target), report.summary())
            for line in self._details(report):
                click.echo(f"    {line}")
        error = f"error: {report.reason}\n" * (report.status == reports.ERROR)
        for line in (*printed.splitlines(), *filter(None, [error.rstrip()])):
            if self._progress.is_new(line):
                click.echo(line, err=True)

    def _details(self, report: Report) -> list[str]:
        lines = reports.case_lines(report) if self._is_verbose else []
        outcomes = (outcome for _, outcome in report.survey.outcomes)
        if report.status != reports.NOT_RUN:
            reasons = (each.message for each in outcomes if each.verdict is Verdict.SKIPPED)
            lines += [f"Skipped: {reason}" for reason in dict.fromkeys(reasons)]
        for finding in report.survey.findings:
            heading, explanation = reports.heading(finding), reports.explanation(finding)
            if self._progress.is_new((report.library, heading, *explanation)):
                lines += [click.style(heading, bold=True)]
                lines += [f"  {line}" for line in explanation]
            else:
                lines += [f"{heading}, as above"]
        return lines

    def finish(self, results: Sequence[Report]) -> None:
        if self._is_quiet:
            return
        statuses = [each.status for each in results]
        if reports.overall_status(results) == reports.NOT_RUN:
            click.echo("Nothing was checked.")
        elif len(results) > 1:
            click.echo(", ".join(f"{statuses.count(s)} {s}" for s in _COLOURS if s in statuses))
