"""An audit or a plan as a document in any format, and as a file."""

import io
from collections.abc import Iterable
from pathlib import Path

from unjoin.audit.findings import Audit
from unjoin.documents import dumps
from unjoin.errors import UnjoinError
from unjoin.migration import Plan
from unjoin.storage.paths import create_like, replacing

_SUFFIXES = {
    ".sarif": "sarif",
    ".sarif.json": "sarif",
    ".json": "json",
    ".md": "markdown",
    ".html": "html",
    ".htm": "html",
}


def report_format(path: Path | None) -> str:
    name = path.name.lower() if path else ""
    return next((output for suffix, output in _SUFFIXES.items() if name.endswith(suffix)), "text")


def render(report: Audit | Plan, output: str) -> str:
    """`output` is text, json, markdown, sarif or html. Each imports only what it needs."""
    match output:
        case "json":
            return dumps(report)
        case "markdown" | "sarif":
            from unjoin.reports import markdown, plan_documents, sarif

            if isinstance(report, Audit):
                return markdown.markdown(report) if output == "markdown" else sarif.sarif(report)
            return plan_documents.plan_markdown(report) if output == "markdown" else plan_documents.plan_sarif(report)
        case "html":
            from unjoin.reports.audit_page import audit_page
            from unjoin.reports.plan_page import plan_page

            return audit_page(report) if isinstance(report, Audit) else plan_page(report)
        case "text":
            from unjoin.reports.audit import show_audit
            from unjoin.reports.plan import show_plan
            from unjoin.reports.terminal import Screen

            screen = Screen(text := io.StringIO(), width=80)
            if isinstance(report, Audit):
                show_audit(screen, report, everything=True)
            else:
                show_plan(screen, report)
            return text.getvalue()
    raise UnjoinError(f'there is no format "{output}"; choose from text, json, markdown, sarif and html')


def check_destination(path: Path, inputs: Iterable[Path | None]) -> None:
    """Refuse, before any work is done, a path where a report cannot go or would destroy something."""
    if path.is_dir() or not path.parent.is_dir():
        raise UnjoinError(f"{path} is a folder, or is in one that does not exist; give -o a file's path")
    if any(other and path.resolve() == other.resolve() for other in inputs):
        raise UnjoinError(f"{path} is one of this command's own files; give -o another path")
    if path.is_file():
        with path.open("rb") as file:
            if b"\0" in file.read(4096):
                raise UnjoinError(f"{path} exists and is not a report; give -o another path")


def save_report(report: object, path: Path, output: str | None = None, *, redact: bool = False) -> None:
    """Write an audit or a plan, by default in the format of the file's extension."""
    assert isinstance(report, Audit | Plan)
    source = report.path if isinstance(report, Audit) else next(iter(report.engine.files), None) and report.engine.path
    check_destination(path, [source])
    shown = report.redacted() if redact else report
    _save(render(shown, output or report_format(path)), path, None if shown.is_redacted else source)


def _save(text: str, path: Path, source: Path | None) -> None:
    """Write a report whole or not at all. One that shows values from `source` is no more readable than that file."""
    if path.exists() and not path.is_file():
        path.write_text(text, encoding="utf-8")
        return
    with replacing(path) as draft:
        if source:
            create_like(draft, source)
        draft.write_text(text, encoding="utf-8")
