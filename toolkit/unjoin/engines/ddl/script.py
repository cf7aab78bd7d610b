"""A script: its statements, and how they are laid out in a file that people read."""

import itertools
import re
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import lru_cache
from typing import TypeVar

from unjoin.engines import lexing
from unjoin.sql.operations import Operation
from unjoin.text import printable

SIGNATURE = "unjoin: "
"""Begins the message of a failed check, wherever the engine puts that in its own."""
SECOND_PART = "Part 2 "
"""Begins the comment at which down.sql starts for a migration that is applied and not finished."""
FOR_SHELLS = "[for shells]"
"""Ends the comment of a statement that only a client which carries on after an error needs."""
DRY_RUN_ENDS = "[a dry run ends here]"
DROP_UNUSED = "--drop-unused"
WIDTH = 120
_CLAUSES = re.compile(
    r"(FROM|LEFT|(?<!LEFT )JOIN|WHERE|GROUP|HAVING|ORDER|UNION|SELECT|SET|VALUES|WHEN|EXECUTE|INTO|BEGIN) "
)


class Effect(Enum):
    ROWS = auto()
    SCHEMA = auto()
    CHECK = auto()


@dataclass(frozen=True)
class Step:
    text: str
    """One statement, without its semicolon."""
    comment: str = ""
    effect: Effect = Effect.ROWS
    is_brief: bool = False
    """It may share a line with others of its kind."""
    operation: Operation | None = field(default=None, compare=False)
    """What it is a rendering of, alone or with its neighbours."""
    inner: tuple["Step | Branch", ...] = field(default=(), compare=False)
    """The steps whose listing its text holds, for a routine to run."""

    def __str__(self) -> str:
        return f"{commented(self.comment)}\n{terminated(self.text)}" if self.comment else terminated(self.text)


@dataclass(frozen=True)
class Branch:
    """Steps that run only if a condition holds."""

    condition: str
    steps: tuple["Step | Branch", ...]
    comment: str = ""
    operation: Operation | None = field(default=None, compare=False)

    def __str__(self) -> str:
        head = wrapped(f"SELECT {self.condition} AS due \\gset\0\\if\0:due").replace("\0", " ")
        return "\n".join([*filter(None, [commented(self.comment), head]), f"{listing(self.steps)} \\endif"])


@dataclass(frozen=True)
class Script:
    """Statements, in the stretches that a host with its own transaction tells apart."""

    heading: str
    setup: tuple[Step, ...]
    begin: tuple[Step, ...]
    body: tuple[Step | Branch, ...]
    commit: tuple[Step, ...] = ()
    directives: str = ""
    """For the engine's own shell."""

    @property
    def text(self) -> str:
        steps = (*self.setup, *self.begin, *self.body, *self.commit)
        return "\n".join(filter(None, [commented(self.heading), self.directives, listing(steps, spaced=True)])) + "\n"


_Commented = TypeVar("_Commented", bound=Step | Branch | Operation)


def listing(steps: Iterable[Step | Branch], *, spaced: bool = False) -> str:
    """Short statements share a line where no comment parts them."""
    lines: list[str] = []
    for before, step in itertools.pairwise([None, *steps]):
        assert step
        text, last = str(step), lines[-1].rpartition("\n")[2] if lines else "--"
        is_short = isinstance(step, Step) and step.is_brief and not step.comment and len(last) + len(text) < WIDTH
        if is_short and isinstance(before, Step) and before.is_brief:
            lines[-1] += f" {text}"
        else:
            lines.append(f"\n{text}" if spaced and step.comment else text)
    return "\n".join(lines)


def waiver(flag: str) -> str:
    """Ends the comment of a check that a flag leaves out."""
    return f"[not with {flag}]"


def commented(text: str) -> str:
    return "\n".join(f"-- {line}" for line in filled(printable(text), WIDTH - 3))


def filled(text: str, width: int) -> list[str]:
    """The lines of a text whose only white space is blanks. Most need no breaking, which is slow."""
    if 0 < len(text) <= width and text == text.rstrip():
        return [text]
    return textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)


def terminated(statement: str) -> str:
    """A statement from the catalog may end in a comment, which would swallow the `;`."""
    if "--" in statement.rpartition("\n")[2] and lexing.tokenize(f"{statement};", lexing.SQLITE)[-1].text != ";":
        statement += "\n"
    return statement if statement.endswith(";") else f"{statement};"


def headed(comment: str, steps: Iterable[_Commented]) -> Iterator[_Commented]:
    """The steps or operations, of which the first has a comment."""
    for number, step in enumerate(steps):
        yield replace(step, comment=f"{comment} {step.comment}".strip()) if comment and not number else step


@lru_cache(maxsize=2**14)
def wrapped(text: str, indent: int = 0, start: int = 0, lexicon: re.Pattern[str] = lexing.STANDARD) -> str:
    """A statement of one line, broken where its nesting is shallowest: before a clause or else after an item.

    `start` is the room that is taken before it on its first line. Nothing inside quotes changes.
    """
    if indent + start + len(text) < WIDTH:
        return " " * indent + text
    breaks, depth = [], 0
    for match in lexicon.finditer(text):
        depth += (match[0] == "(") - (match[0] == ")")
        if match[0] == " ":
            at = match.end()
            is_joint = text[at - 2] == "," or text.startswith(("AND ", "OR ", "ON ", "THEN ", "ELSE ", "IS "), at)
            is_clause = text[at - 2] == ";" or (_CLAUSES.match(text, at) and not text.endswith("DISTINCT ", 0, at))
            breaks.append((at, depth, 0 if is_clause else 1 if is_joint else 4))
    lines, first, margin, position = list[str](), 0, indent, 0
    while position < len(breaks) and len(text) - first >= (room := WIDTH - margin - start * (not lines)):
        end = position + 1
        while end < len(breaks) and breaks[end][0] - first <= room:
            end += 1
        late = [i for i in range(position, end) if breaks[i][0] - first > 0.8 * room] or [end - 1]
        chosen = min(reversed(late), key=lambda i: 2 * breaks[i][1] + breaks[i][2])
        at, depth, rank = breaks[chosen]
        lines.append(" " * margin + text[first : at - 1])
        first, margin, position = at, indent + 2 * min(depth + bool(rank or indent), 4), chosen + 1
    return "\n".join([*lines, " " * margin + text[first:]])
