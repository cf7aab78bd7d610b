"""A way to mend a finding, as a rule states it. Findings are merged before their ways are written out as choices."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from unjoin.migration.amending import Amendment
from unjoin.schema import TableName


@dataclass(frozen=True)
class Statement:
    table: TableName
    """The one that it writes to."""
    text: str
    has_values: bool = False
    only_adds: bool = False
    """Even Spark runs such a one."""


@dataclass(frozen=True)
class Command:
    verb: str
    tables: tuple[TableName, ...]
    options: tuple[tuple[str, ...], ...]
    """Each with its value."""


@dataclass(frozen=True)
class Rejection:
    table: TableName
    dependency: str


Action = Amendment | Statement | Command | Rejection


@dataclass(frozen=True)
class Way:
    when: str
    """A sentence without values: the case in which it is right, and what it does."""
    actions: tuple[Action, ...]
    """They are taken in the order of the kinds of `Action`."""


def merged(ways: Iterable[Way]) -> tuple[Way, ...]:
    """One for each sentence, with all its actions. Commands that differ only in their options become one."""
    found: dict[str, dict[object, Action]] = {}
    for way in ways:
        actions = found.setdefault(way.when, {})
        for action in way.actions:
            key = (action.verb, action.tables) if isinstance(action, Command) else action
            if isinstance(action, Command) and isinstance(earlier := actions.get(key), Command):
                action = replace(action, options=tuple(dict.fromkeys(earlier.options + action.options)))
            actions[key] = action
    return tuple(Way(when, tuple(actions.values())) for when, actions in found.items())


def rejecting(table: TableName, dependency: object, when: str) -> Way:
    return Way(f"{when}, add this to unjoin.toml.", (Rejection(table, str(dependency)),))
