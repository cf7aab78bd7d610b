"""The rules' own texts: as `--explain` and the reports show them."""

from typing import Any

from unjoin.audit.rule import Rule
from unjoin.audit.rules import RULES
from unjoin.reports.terminal import Screen


def paragraphs(rule: Rule[Any]) -> list[str]:
    return [" ".join(paragraph.split()) for paragraph in rule.text.split("\n\n")]


def description(rule: Rule[Any]) -> dict[str, str]:
    return {
        "rule": rule.name,
        "severity": rule.severity,
        "summary": rule.summary,
        "text": "\n\n".join(paragraphs(rule)),
    }


def show_rule(screen: Screen, rule: Rule[Any]) -> None:
    screen.heading(f"{rule.name} ({rule.severity})")
    for paragraph in paragraphs(rule):
        screen.line()
        screen.paragraph(paragraph)


def show_rules(screen: Screen) -> None:
    for rule in RULES.values():
        screen.line((rule.name, "bold"), f" ({rule.severity})")
        screen.paragraph(rule.summary, indent=2)
