"""A migration's scripts as the bodies of Python functions, with their longer SQL as named constants.

The functions call `run`, `only_if`, `within` and `script`, which each tool's template defines.
"""

import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from itertools import groupby

import jinja2

from unjoin.engines.ddl import Ddl
from unjoin.engines.ddl.script import (
    DROP_UNUSED,
    DRY_RUN_ENDS,
    FOR_SHELLS,
    Branch,
    Script,
    Step,
    listing,
    terminated,
    waiver,
)
from unjoin.exports.python import comment, identifier, quoted, tidied
from unjoin.sql import operations as ops
from unjoin.text.words import words

Native = Callable[[Sequence[Step | Branch]], tuple[int, list[str]] | None]
"""Given the steps of one operation, the position of one that the tool has calls for, and those calls."""

_LONGEST_INLINE = 100
_WAIVER = "UNJOIN_DROP_UNUSED"
_MARKS = re.compile("|".join(map(re.escape, (FOR_SHELLS, DRY_RUN_ENDS, waiver(DROP_UNUSED)))))
_NAMES: dict[type, str] = {
    ops.Expect: "check schema",
    ops.Refuse: "check rows",
    ops.Mark: "mark state",
    ops.Unmark: "remove mark",
    ops.Trial: "begin following",
    ops.EndTrial: "end following",
    ops.Run: "statement",
    ops.Phase: "under a brief lock",
    ops.Switch: "prove and switch",
    ops.InBatches: "fill in batches",
    ops.CreateTemporary: "set rows aside",
    ops.Assign: "assign new columns",
    ops.DetachSequences: "keep sequences",
}


@dataclass
class Listing:
    """Those of one file."""

    ddl: Ddl
    native: Native = lambda steps: None
    opening: str = "script({})"
    """What a function's `with` statement opens."""
    owner: str = ""
    """What stands before the names of the others."""
    constants: dict[str, str] = field(default_factory=dict)
    """Their names, by their source."""

    def body(self, script: Script) -> str:
        steps: list[Step | Branch] = list(script.body)
        arguments: list[str]
        if self.ddl.alters:
            arguments, steps = [], [*script.setup, *steps]
        else:  # the last check takes everything back in a shell that has carried on after an error
            last = max(number for number, step in enumerate(steps) if step.comment.endswith(FOR_SHELLS))
            parts = (
                (script.setup, "open session"),
                (steps[last : last + 1], "check for shells"),
                (steps[last + 1 :], "clean up"),
            )
            arguments, steps = [self._named(own, name) for own, name in parts], steps[:last]
        head = self.opening.format(", ".join(["editor"] * bool(self.owner) + arguments))
        return textwrap.indent("\n".join(_block(f"with {head}:", self._lines(steps))), "    ")

    def _lines(self, steps: Sequence[Step | Branch]) -> Iterator[str]:
        for _, found in groupby(steps, lambda step: (id(step.operation), _is_waived(step))):
            own = list(found)
            position, calls = self.native(own) or (len(own), [])
            yield from self._plain(own[:position])
            if position < len(own):
                yield from (*_comment(own[position]), *calls)
            yield from self._plain(own[position + 1 :])

    def _plain(self, steps: Sequence[Step | Branch]) -> Iterator[str]:
        for is_simple, found in groupby(steps, lambda step: isinstance(step, Step) and not self._has_native(step)):
            own = list(found)
            if is_simple:
                yield from _comment(next((each for each in own if each.comment), own[0])) if own[0].operation else ()
                call = f"{self.owner}run({self._named(own, _name(own[0].operation))})"
                yield from _block(f"if {_WAIVER!r} not in os.environ:", [call]) if _is_waived(own[0]) else [call]
            for step in () if is_simple else own:
                yield from _comment(step)
                if isinstance(step, Branch):
                    yield from _block(
                        f"with {self.owner}only_if({self._text(step.condition, 'is due')}):", self._lines(step.steps)
                    )
                else:
                    before, _, after = step.text.partition(listing(step.inner))
                    around = self._constant(f"({quoted(before)}, {quoted(terminated(after))})", _name(step.operation))
                    yield from _block(f"with within({around}):", self._lines(step.inner))

    def _has_native(self, step: Step) -> bool:
        return any(self.native(list(own)) for _, own in groupby(step.inner, lambda each: id(each.operation)))

    def _named(self, steps: Sequence[Step | Branch], name: str) -> str:
        """One statement, or a tuple of them."""
        texts = [terminated(step.text.removeprefix(self.ddl.step_prefix)) for step in steps if isinstance(step, Step)]
        texts = [text.replace(f"revert with {DROP_UNUSED}", f"set {_WAIVER}=1") for text in texts]
        if len(texts) == 1:
            return self._text(texts[0], name)
        return self._constant(f"({''.join(f'{_literal(text)}, ' for text in texts)})", name) if texts else "()"

    def _text(self, text: str, name: str) -> str:
        return repr(text) if len(text) <= _LONGEST_INLINE and "\n" not in text else self._constant(_literal(text), name)

    def _constant(self, source: str, name: str) -> str:
        wanted = "_".join(words(name)).upper()[:48]
        if source not in self.constants:
            self.constants[source] = identifier(wanted, {*self.constants.values(), "SETTINGS", "ENGINE"}, prefix="SQL_")
        return self.constants[source]

    def module(self, template: str, **values: object) -> str:
        constants = "\n\n".join(f"{name} = {source}" for source, name in self.constants.items())
        return tidied(_template(template).render(ddl=self.ddl, constants=constants, **values))


@cache
def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"repr": repr, "quoted": quoted}
    return environment.from_string((files(__package__) / "templates" / f"{name}.py.jinja").read_text(encoding="utf-8"))


def _literal(text: str) -> str:
    return quoted(text) if "\n" in text else repr(text)


def _is_waived(step: Step | Branch) -> bool:
    return step.comment.endswith(waiver(DROP_UNUSED))


def _block(head: str, lines: Iterator[str] | Sequence[str]) -> list[str]:
    """A `with` statement that holds only another is joined to it."""
    body = list(lines)
    outer = [line for line in body if line and not line.startswith((" ", "#"))]
    if head.startswith("with ") and len(outer) == 1 and outer[0].startswith("with "):
        at = body.index(outer[0])
        return [*body[:at], f"{head.removesuffix(':')}, {outer[0].removeprefix('with ')}", *body[at + 1 :]]
    return [head, *(f"    {line}" for line in body)]


def _comment(step: Step | Branch) -> list[str]:
    lines = textwrap.wrap(_MARKS.sub("", step.comment), 72, break_long_words=False, break_on_hyphens=False)
    return [""] * bool(lines) + list(map(comment, lines))


def _name(operation: ops.Operation | None) -> str:
    if operation is None:
        return "set up"
    if isinstance(operation, ops.Refuse) and operation.comment.startswith("Prove"):
        return "prove rows"
    subject = next(
        (getattr(operation, each) for each in ("index", "trigger", "view", "table") if hasattr(operation, each)), ""
    )
    while not isinstance(subject, str):
        subject = subject.name
    return f"{_NAMES.get(type(operation), type(operation).__name__)} {subject.removeprefix('unjoin ')}"
