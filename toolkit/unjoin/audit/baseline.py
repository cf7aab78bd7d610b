"""The findings that a project has accepted for now, so that only new ones fail its build.

An entry names a rule, a table and columns. It holds no counts and no values, so it outlives changes to the rows.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from unjoin.audit.findings import Finding, Severity, TableReview
from unjoin.audit.rules import RULES
from unjoin.documents import dumps
from unjoin.errors import UnjoinError

FORMAT = 1
_LARGEST = 64 * 2**20
_EXACT = ("partial-dependency", "transitive-dependency")
"""What a dependency that nearly holds is reported as too, once a plan can split on it."""
_REWRITE = "remove it and write it again with --write-baseline"


@dataclass(frozen=True, order=True)
class Entry:
    table: str
    rule: str
    columns: tuple[str, ...]
    """In name order."""
    related: str
    severity: Severity

    @classmethod
    def of(cls, finding: Finding) -> "Entry":
        columns = () if RULES[finding.rule].whole_table else tuple(sorted(finding.columns))
        return cls(str(finding.table), finding.rule, columns, finding.related or "", finding.severity)

    @property
    def identity(self) -> tuple[str, ...]:
        return (self.table, self.rule, self.related, *self.columns)

    def is_about(self, other: "Entry") -> bool:
        """Whether the other is this finding, or what a partial cure has left of it."""
        return (self.rule, self.related) == (other.rule, other.related) and {*other.columns} <= {*self.columns}

    def covers(self, other: "Entry") -> bool:
        """A note grows into a warning as rows are added, which is no news. An error is, and a symptom is not."""
        if other.severity is Severity.ERROR and self.severity is not Severity.ERROR:
            return False
        if self.rule == "near-dependency" and other.rule in _EXACT and {*self.columns} <= {*other.columns}:
            return True
        symptoms = RULES[self.rule].explains if self.rule in RULES else ()
        return self.is_about(other) or (other.rule in symptoms and {*other.columns} <= {*self.columns})

    def is_beyond(self, review: TableReview) -> bool:
        """Whether its table still has the columns, and has too few rows to show it."""
        least = RULES[self.rule].least_rows.get(self.severity, 0) if self.rule in RULES else 0
        return review.rows < least and {*self.columns} <= {*review.table.column_names}


def write(path: Path, findings: Iterable[Finding], keep: Callable[[Entry], bool]) -> None:
    """Replace a baseline's entries, but for those to `keep`. Another kind of file is never replaced."""
    earlier = []
    if path.exists() and path.stat().st_size:
        try:
            earlier = read(path)
        except UnjoinError:
            raise UnjoinError(f"{path} exists and is no baseline of this version; remove it, or name another") from None
    entries = sorted({*filter(keep, earlier), *map(Entry.of, findings)})
    path.write_text(dumps({"format": FORMAT, "baseline": entries}), encoding="utf-8")


def read(path: Path) -> list[Entry]:
    if not path.exists():
        raise UnjoinError(f"there is no baseline {path}; make it with --write-baseline")
    try:
        return [_entry(item) for item in _document(path)["baseline"]]
    except (KeyError, TypeError, ValueError):
        raise UnjoinError(f"{path} has a damaged entry; {_REWRITE}") from None


def _document(path: Path) -> dict[str, Any]:
    if path.stat().st_size > _LARGEST:
        raise UnjoinError(f"{path} is over {_LARGEST >> 20} MB, which no baseline is; check the path")
    try:
        document = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        raise UnjoinError(f"{path} is not JSON; check the path, or make a baseline with --write-baseline") from None
    version = document.get("format") if isinstance(document, dict) else None
    if type(version) is int and version > FORMAT:
        raise UnjoinError(f"{path} has format {version}, and this unjoin reads format {FORMAT}; upgrade unjoin")
    if version != FORMAT or "baseline" not in document:
        raise UnjoinError(f"{path} is not an audit baseline; make one with --write-baseline")
    return dict(document)


def _entry(item: dict[str, Any]) -> Entry:
    texts = [item["table"], item["rule"], item["related"], *item["columns"]]
    if not isinstance(item["columns"], list) or not all(isinstance(text, str) for text in texts):
        raise TypeError
    return Entry(
        item["table"], item["rule"], tuple(sorted(item["columns"])), item["related"], Severity(item["severity"])
    )


def new(findings: Iterable[Finding], entries: Iterable[Entry]) -> list[Finding]:
    """The findings that no entry covers."""
    accepted = _by_table(entries)
    return [
        finding
        for finding in findings
        if not any(entry.covers(Entry.of(finding)) for entry in accepted[str(finding.table)])
    ]


def absent(findings: Iterable[Finding], entries: Iterable[Entry]) -> list[Entry]:
    """The entries that have nothing left to accept."""
    present = _by_table(map(Entry.of, findings))
    return [entry for entry in entries if not any(map(entry.is_about, present[entry.table]))]


def _by_table(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    grouped = defaultdict(list)
    for entry in entries:
        grouped[entry.table].append(entry)
    return grouped
