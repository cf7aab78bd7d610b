"""An audit as a SARIF 2.1.0 log, for code scanning services."""

import hashlib
import json
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote_from_bytes

from unjoin.audit.baseline import Entry
from unjoin.audit.findings import Audit, Finding
from unjoin.audit.rule import Rule
from unjoin.audit.rules import RULES
from unjoin.documents import dumps
from unjoin.reports.audit import caveats, places
from unjoin.reports.audit_rules import paragraphs
from unjoin.text import printable

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_PLAIN = str.maketrans({"[": "\\[", "]": "\\]", "{": "{{", "}": "}}"})
"""In a SARIF message, brackets make links and braces make placeholders."""


def sarif(audit: Audit) -> str:
    notifications = [{"level": "warning", "message": _message(sentence)} for sentence in caveats(audit)]
    run = {
        "tool": {"driver": {"name": "unjoin", "version": version("unjoin"), "rules": [*map(_rule, RULES.values())]}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notifications}],
        "results": [_result(finding, audit.path) for finding in audit.findings],
    }
    return dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]})


def _rule(rule: Rule[Any]) -> dict[str, Any]:
    return {
        "id": rule.name,
        "name": rule.name.title().replace("-", ""),
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": paragraphs(rule)[1]},
        "help": {"text": "\n\n".join(paragraphs(rule)), "markdown": rule.text},
        "defaultConfiguration": {"level": rule.severity},
    }


def _result(finding: Finding, path: Path | None) -> dict[str, Any]:
    location: dict[str, Any] = {
        "logicalLocations": [
            {"name": table.name, "fullyQualifiedName": str(table), "kind": "table"}
            for table in (finding.table, *finding.also_in)
        ]
    }
    if path is not None:
        location["physicalLocation"] = {"artifactLocation": {"uri": _uri(path)}, "region": {"startLine": 1}}
    identity = json.dumps(Entry.of(finding).identity).encode()
    details = {"columns": finding.columns, "command": finding.command, "sql": finding.sql, "examples": finding.examples}
    return {
        "ruleId": finding.rule,
        "ruleIndex": list(RULES).index(finding.rule),
        "level": finding.severity,
        "message": _message(" ".join([f"{places(finding)}: {finding.message}.", *finding.evidence, finding.remedy])),
        "locations": [location],
        "partialFingerprints": {"finding/v1": hashlib.sha256(identity).hexdigest()},
        "properties": {name: value for name, value in details.items() if value},
    }


def _message(text: str) -> dict[str, str]:
    return {"text": printable(text).translate(_PLAIN)}


def _uri(path: Path) -> str:
    """Relative to the working folder where it lies there, since services look for it in the repository."""
    path = path.resolve()
    return quote_from_bytes(bytes(path.relative_to(Path.cwd()))) if path.is_relative_to(Path.cwd()) else path.as_uri()
