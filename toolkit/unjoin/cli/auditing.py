"""audit."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from unjoin.cli.common import (
    DATABASE,
    MemoryOption,
    OutputFormat,
    RedactOption,
    ReportFormat,
    ReportOption,
    TablesArgument,
    finish,
)
from unjoin.cli.reading import SourceOpener, reading
from unjoin.cli.steering import ConfigOption, NoConfigOption, config_path
from unjoin.errors import UnjoinError, import_extra

if TYPE_CHECKING:
    from unjoin.audit.findings import Audit

commands = typer.Typer()


class Threshold(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    NOTE = "note"
    NEVER = "never"


@commands.command()
@reading
def audit(
    database: Annotated[str | None, typer.Argument(metavar="DB", help=DATABASE)] = None,
    tables: TablesArgument = None,
    report: ReportOption = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write the report to a file.")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Show every finding in full, notes too.")] = False,
    fail_on: Annotated[
        Threshold, typer.Option(help="Exit with status 1 on a finding this severe, or worse.")
    ] = Threshold.WARNING,
    baseline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Report only the findings that this file lacks.")
    ] = None,
    write_baseline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Accept today's findings, and record them in this file.")
    ] = None,
    redact: RedactOption = False,
    explain: Annotated[str | None, typer.Option(metavar="RULE", help="Describe a rule, or list all.")] = None,
    config: ConfigOption = None,
    no_config: NoConfigOption = False,
    memory_limit: MemoryOption = None,
    *,
    reader: SourceOpener,
) -> None:
    """Review a database's design: findings, each with evidence and a fix.

    \b
    Example:
      unjoin audit shop.db
      unjoin audit shop.db -o report.html
      unjoin audit shop.db --baseline audit.json --redact -o audit.sarif
      unjoin audit --explain list-in-cell
      unjoin audit --explain all
    """
    if explain is not None:
        _explain(explain, report)
    if database is None:
        raise UnjoinError("name a database to audit, or a rule to --explain; see unjoin audit --help")
    if baseline and write_baseline:
        raise UnjoinError("--baseline reads a baseline and --write-baseline replaces one; give only one of them")
    from unjoin.reports.files import check_destination, report_format

    report = report or ReportFormat(report_format(output))
    if report is ReportFormat.HTML:
        import_extra("pygraphviz", "html", "the HTML report")
    config = config_path(config, no_config)
    sources, tables = reader.sources(database, tables)
    with reader.connect(sources, memory_limit=memory_limit) as db:
        if output:
            check_destination(output, [*db.engine.files, baseline, write_baseline, config])
        result = db.audit(*tables, config=config, baseline=baseline, write_baseline=write_baseline, redact=redact)
        _deliver(result, report, output, everything)
    raise typer.Exit(int(fail_on is not Threshold.NEVER and result.fails(fail_on)))


def _deliver(result: "Audit", report: ReportFormat, output: Path | None, everything: bool) -> None:
    from unjoin.reports.audit import show_audit, verdict
    from unjoin.reports.files import render, save_report
    from unjoin.reports.terminal import Screen

    if output:
        save_report(result, output, report)
        if output.is_file():
            Screen().line(f"{verdict(result)} Wrote {output}.")
    elif report is ReportFormat.TEXT:
        show_audit(Screen(), result, everything=everything)
    else:
        sys.stdout.buffer.write(render(result, report).encode())


def _explain(name: str, report: ReportFormat | None) -> NoReturn:
    from unjoin.audit.rules import RULES, find
    from unjoin.reports.audit_rules import description, show_rule, show_rules

    output = OutputFormat.JSON if report is ReportFormat.JSON else OutputFormat.TEXT
    if name == "all":
        finish({"rules": [*map(description, RULES.values())]}, output, lambda screen, _: show_rules(screen))
    rule = find(name)
    finish(description(rule), output, lambda screen, _: show_rule(screen, rule))
