"""A script: steps, which change things, and guards, which must all hold for it to commit."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass

from sqlglot import exp
from sqlglot.generator import Generator

from unjoin import sql
from unjoin.engines import lexing
from unjoin.engines.base import Statement
from unjoin.text import printable

SIGNATURE = "unjoin: "
"""Begins the message of a failed guard, wherever the engine puts that in its own."""


@dataclass(frozen=True)
class Step:
    statement: Statement
    comment: str = ""


@dataclass(frozen=True)
class Guard:
    condition: Statement
    failure: str
    """The cause and the remedy."""
    comment: str = ""


Action = Step | Guard


@dataclass(frozen=True)
class Script:
    """Rendered statements, each with its comment, in the stretches that a host with its own transaction tells apart."""

    heading: str
    setup: tuple[str, ...]
    begin: tuple[str, ...]
    body: tuple[str, ...]
    commit: tuple[str, ...]
    cleanup: tuple[str, ...]

    @property
    def statements(self) -> tuple[str, ...]:
        return (*self.setup, *self.begin, *self.body, *self.commit, *self.cleanup)

    @property
    def text(self) -> str:
        spaced = (f"\n{each}" if each.startswith("--") else each for each in self.statements)
        return "\n".join([commented(self.heading), *spaced]) + "\n"


def commented(text: str) -> str:
    return "\n".join(f"-- {line}" for line in textwrap.wrap(printable(text), 100, break_long_words=False))


def terminated(statement: str, comment: str = "") -> str:
    """A statement as it stands in a file. One from the catalog may end in a comment, which would swallow the `;`."""
    if "--" in statement.rpartition("\n")[2] and lexing.tokenize(f"{statement};", lexing.SQLITE)[-1].text != ";":
        statement += "\n"
    statement = statement if statement.endswith(";") else f"{statement};"
    return f"{commented(comment)}\n{statement}" if comment else statement


def headed(comment: str, statements: Iterable[Statement]) -> list[Step]:
    """Steps of which the first has a comment."""
    return [Step(statement, "" if number else comment) for number, statement in enumerate(statements)]


def verbatim(text: str) -> exp.Expr:
    """Catalog text for a tree that is rendered pretty, which would otherwise indent the lines of a string in it."""
    return sql.verbatim(text.replace("\n", Generator.SENTINEL_LINE_BREAK))
