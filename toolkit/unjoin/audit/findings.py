"""What an audit says. Values from the data stand only in the fields that `redacted()` clears."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import TYPE_CHECKING, Any, Literal

from unjoin.documents import HIDDEN, fields
from unjoin.results import Report
from unjoin.schema import Column, Decomposition, Table, TableName
from unjoin.theory import Key, Request
from unjoin.theory.dependencies import Columns, Redundancy

if TYPE_CHECKING:
    from pathlib import Path

    from unjoin.audit.ways import Way
    from unjoin.migration import Plan
    from unjoin.migration.proposal import Proposal

Example = Mapping[str, Any]


def type_name(column: Column) -> str:
    """A column's declared type, less the values that an enumeration lists."""
    return column.type.partition("(")[0] if "'" in column.type else column.type or "untyped"


class Severity(StrEnum):
    ERROR = "error"
    """The data, or the schema, is wrong today."""
    WARNING = "warning"
    """The design invites wrong data or slow writes."""
    NOTE = "note"
    """Worth knowing, and often deliberate."""

    @property
    def rank(self) -> int:
        """0 for the worst."""
        return list(Severity).index(self)


class NormalForm(StrEnum):
    """In rising order."""

    NONE = "below 1NF"
    FIRST = "1NF"
    SECOND = "2NF"
    THIRD = "3NF"
    BOYCE_CODD = "BCNF"
    FOURTH = "4NF"
    FIFTH = "5NF"


@dataclass(frozen=True)
class Offenders:
    """Some of the rows that a finding concerns."""

    key: Columns
    """Empty where the table has none. Its first few columns are then shown."""
    wrong: Columns
    """The columns whose cells are at fault."""
    rows: tuple[Example, ...]


@dataclass(frozen=True)
class Step:
    language: Literal["shell", "sql", "toml"]
    text: str
    has_values: bool = field(default=False, metadata=HIDDEN)

    def redacted(self) -> Step:
        if self.has_values:
            return Step(self.language, "-- This SQL may quote values. Audit without --redact to see it.")
        return replace(self, text=_without_nulls(self.text)) if self.language == "shell" else self


@dataclass(frozen=True)
class Choice:
    """One way to make a finding go away, of which only the user knows whether it is right."""

    when: str
    steps: tuple[Step, ...]
    """In order."""


@dataclass(frozen=True)
class Finding:
    rule: str = field(default="", kw_only=True)
    severity: Severity = field(default=Severity.ERROR, kw_only=True)
    """A rule sets this only to go below its own severity."""
    table: TableName
    columns: Columns
    """Both sides, where it concerns a dependency."""
    message: str
    """One line."""
    evidence: tuple[str, ...] = ()
    """Sentences with counts, and with no values."""
    remedy: str = ""
    command: str | None = None
    sql: str | None = None
    choices: tuple[Choice, ...] = ()
    """Where there are any, `command` and `sql` only show the rows."""
    examples: tuple[Example, ...] = ()
    rows: int = 0
    """How many rows it concerns. Findings of one rule and severity are ranked by this."""
    dependency: str | None = None
    related: str | None = None
    """The other table or the index that it concerns, which tells it from a finding on the same columns."""
    also_in: tuple[TableName, ...] = ()
    """Other tables with the same finding on the same columns."""
    offenders: tuple[Offenders, ...] = ()
    form: NormalForm = field(default=NormalForm.FIFTH, metadata=HIDDEN)
    """The best normal form that a table with this finding can be in."""
    split: Redundancy | None = field(default=None, metadata=HIDDEN)
    """Its dependency, if the planner splits on that."""
    changes: tuple[tuple[TableName, Key | Request], ...] = field(default=(), metadata=HIDDEN)
    """What to assume of each table, all of one kind, for a plan that mends it. Its `command` is made of these."""
    ways: tuple[Way, ...] = field(default=(), metadata=HIDDEN)
    """Its `choices` are made of these."""
    is_near_miss: bool = field(default=False, metadata=HIDDEN)
    sql_has_values: bool = field(default=False, metadata=HIDDEN)

    def redacted(self) -> Finding:
        return replace(
            self,
            command=self.command and _without_nulls(self.command),
            sql=None if self.sql_has_values else self.sql,
            choices=tuple(Choice(each.when, tuple(map(Step.redacted, each.steps))) for each in self.choices),
            examples=(),
            offenders=(),
            ways=(),
        )


def _without_nulls(command: str) -> str:
    """A command without the texts that it reads as missing values."""
    return re.sub(r"""'--null=(?:'"'"'|[^'])*'|--null=\S*""", "--null=...", command)


@dataclass(frozen=True)
class TableReview:
    table: Table
    rows: int
    normal_form: NormalForm | None
    """None where unjoin.toml keeps the planner away from it."""
    repetition: float = 0
    """The share of its cells that the planned decomposition would not store."""
    has_near_misses: bool = False
    """If so, its form may fall once a few rows are corrected."""
    decomposition: Decomposition | None = None
    sample: tuple[Example, ...] = ()
    breaks_fifth: bool = False
    """Whether it has a join dependency. Without one it is still rated no higher than the form that plans aim at."""

    @property
    def is_normalized(self) -> bool:
        return self.normal_form in (NormalForm.FOURTH, NormalForm.FIFTH)

    def to_document(self) -> dict[str, Any]:
        return {
            "table": self.table.name,
            "rows": self.rows,
            "columns": len(self.table.columns),
            "normal_form": self.normal_form,
            "repetition": round(self.repetition, 4),
            "near_misses": self.has_near_misses,
            "parts": [part.table for part in self.decomposition.by_table] if self.decomposition else [],
        }


@dataclass(frozen=True)
class Unreviewed:
    table: TableName
    reason: str
    quotes_rows: bool = field(default=False, metadata=HIDDEN)
    """The engine failed part-way through the rows, so that its words may quote one."""

    def redacted(self) -> Unreviewed:
        return replace(self, reason="the engine could not read its rows") if self.quotes_rows else self


@dataclass(frozen=True)
class Link:
    """A foreign key, declared or only likely."""

    table: TableName
    columns: Columns
    parent: TableName
    declared: bool = True


@dataclass(frozen=True, repr=False)
class Audit(Report):
    database: str
    findings: tuple[Finding, ...]
    """Worst first."""
    tables: tuple[TableReview, ...]
    skipped: tuple[Unreviewed, ...] = ()
    unsearched: tuple[str, ...] = ()
    """What a limit left unsearched, a sentence each."""
    ignored: int = 0
    """Findings that unjoin.toml ignores."""
    known: int = 0
    """Findings left out because the baseline has them."""
    fixed: int = 0
    """Findings in the baseline that the audited tables no longer have."""
    unchecked: int = 0
    """Findings in the baseline that their tables have too few rows to show."""
    is_redacted: bool = field(default=False, metadata=HIDDEN)
    links: tuple[Link, ...] = field(default=(), metadata=HIDDEN)
    plan: Plan | None = field(default=None, metadata=HIDDEN)
    """The migration to the tables' decompositions, where there is one."""
    path: Path | None = field(default=None, metadata=HIDDEN)
    proposal: Proposal | None = field(default=None, metadata=HIDDEN)
    """The tables that the plan leaves, which hold no values."""
    is_database: bool = field(default=True, metadata=HIDDEN)
    arguments: tuple[str, ...] = field(default=(), metadata=HIDDEN)
    """What a command is given to work on the same tables."""

    def count(self, severity: Severity) -> int:
        return sum(finding.severity is severity for finding in self.findings)

    def fails(self, severity: str = Severity.WARNING) -> bool:
        """Whether any finding is this severe, or worse."""
        return any(finding.severity.rank <= Severity(severity).rank for finding in self.findings)

    def redacted(self) -> Audit:
        """The audit with no value from the data. The migration goes too: defaults, checks and triggers quote values."""
        return replace(
            self,
            findings=tuple(finding.redacted() for finding in self.findings),
            tables=tuple(replace(review, sample=()) for review in self.tables),
            skipped=tuple(skipped.redacted() for skipped in self.skipped),
            plan=None,
            is_redacted=True,
        )

    def to_document(self) -> dict[str, Any]:
        return {"format": 1, **fields(self), "redacted": self.is_redacted}
