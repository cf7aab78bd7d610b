"""Connects results to the reports that show them, which are imported when the first is shown."""

from pathlib import Path

from unjoin.results import Display, Report, Result


def connect_displays() -> None:
    Result.display, Report.saving = _display, _save


def _display(result: Result) -> Display:
    from unjoin.reports.displays import display_of

    return display_of(result)


def _save(report: Report, path: Path, redact: bool) -> None:
    from unjoin.reports.files import save_report

    save_report(report, path, redact=redact)
