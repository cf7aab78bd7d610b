"""An audit as a SARIF 2.1.0 log, for code scanning services, and the parts that a plan's log shares."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote, unquote

from unjoin.audit.baseline import Entry
from unjoin.audit.findings import Audit, Finding
from unjoin.audit.rule import Rule
from unjoin.audit.rules import RULES
from unjoin.documents import dumps
from unjoin.reports.audit import caveats, places
from unjoin.reports.audit_rules import paragraphs
from unjoin.schema import TableName
from unjoin.text import printable

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_CREATE_TABLE = re.compile(
    r"""(?i)\s*CREATE\s+(?:\w+\s+)?TABLE\s+(?:IF NOT EXISTS\s+)?(?:[^\s(]+\.)?["`[]?([^"`\]\s(]+)"""
)
_PLAIN = str.maketrans({"[": "\\[", "]": "\\]", "{": "{{", "}": "}}"})
"""In a SARIF message, brackets make links and braces make placeholders."""


def sarif(audit: Audit) -> str:
    uri = uri_for(audit.database, audit.path)
    lines = _table_lines(audit.path)
    results = [_finding(each, uri, lines.get(each.table.name.casefold(), 1)) for each in audit.findings]
    return dumps(log([*map(_rule, RULES.values())], results, caveats(audit)))


def _table_lines(path: Path | None) -> dict[str, int]:
    """The line on which a file of SQL creates each table. A pull request shows only the alerts on its own lines."""
    if not path or path.suffix.lower() != ".sql":
        return {}
    with path.open(encoding="utf-8-sig", errors="replace") as text:
        return {found[1].casefold(): n for n, line in enumerate(text, 1) if (found := _CREATE_TABLE.match(line))}


def log(rules: Sequence[object], results: Sequence[object], warnings: Iterable[str]) -> dict[str, Any]:
    notifications = [{"level": "warning", "message": _message(sentence)} for sentence in warnings]
    run = {
        "tool": {"driver": {"name": "unjoin", "version": version("unjoin"), "rules": rules}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notifications}],
        "results": results,
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _rule(rule: Rule[Any]) -> dict[str, Any]:
    return {
        "id": rule.name,
        "name": rule.name.title().replace("-", ""),
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": paragraphs(rule)[1]},
        "help": {"text": "\n\n".join(paragraphs(rule)), "markdown": rule.text},
        "defaultConfiguration": {"level": rule.severity},
    }


def _finding(finding: Finding, uri: str, line: int) -> dict[str, Any]:
    text = " ".join([f"{places(finding)}: {finding.message}.", *finding.evidence, finding.remedy])
    details: dict[str, object] = {"columns": finding.columns, "command": finding.command, "sql": finding.sql}
    details |= {"choices": finding.choices, "examples": finding.examples}
    tables = finding.table, *finding.also_in
    return result(finding.rule, finding.severity, text, uri, tables, Entry.of(finding).identity, line) | {
        "ruleIndex": list(RULES).index(finding.rule),
        "properties": {name: value for name, value in details.items() if value},
    }


def result(
    rule: str, level: str, text: str, uri: str, tables: Iterable[TableName], identity: Sequence[str], line: int = 1
) -> dict[str, Any]:
    region = {"startLine": line, "startColumn": 1, "endLine": line, "endColumn": 1}
    location = {
        "physicalLocation": {"artifactLocation": {"uri": uri}, "region": region},
        "logicalLocations": [{"name": each.name, "fullyQualifiedName": str(each), "kind": "table"} for each in tables],
    }
    fingerprint = hashlib.sha256(json.dumps(identity).encode()).hexdigest()
    return {
        "ruleId": rule,
        "level": level,
        "message": _message(text),
        "locations": [location],
        # GitHub reads only the first. Left to itself it would hash line 1, and take every finding for the same.
        "partialFingerprints": {"primaryLocationLineHash": fingerprint, "finding/v1": fingerprint},
    }


def _message(text: str) -> dict[str, str]:
    return {"text": printable(text).translate(_PLAIN)}


def uri_for(label: str, path: Path | None) -> str:
    """GitHub needs a path for every result, and the same one on every run. So a server goes by its database's name."""
    if path:
        return uri_of(path.resolve(), Path.cwd().resolve())
    name = re.search(r"://[^/]*/(?:;database=)?(.+)", label)
    return quote(unquote(name[1]), safe="") if name else "database"


def uri_of(path: PurePath, folder: PurePath) -> str:
    """A file's path from the working folder, which is taken for the repository; or its name, if it lies outside."""
    return quote(os.fsencode(path.relative_to(folder).as_posix() if path.is_relative_to(folder) else path.name))
