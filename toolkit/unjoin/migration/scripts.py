"""A migration's scripts, and what its commands need to know of it besides."""

import hashlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from unjoin.changes.base import Rule
from unjoin.engines.ddl.script import SECOND_PART, Script
from unjoin.migration import target
from unjoin.migration.folders import STAGES
from unjoin.migration.moved_columns import moved_columns_of
from unjoin.migration.rebuilding import Rebuilding
from unjoin.migration.schedule import Beside, schedule_of
from unjoin.migration.stages import Life, Stage
from unjoin.migration.trial_rules import trial_rules
from unjoin.schema import Table
from unjoin.sql.operations import Operation
from unjoin.text import listed

UP, FINISH, BOTH, DOWN = "up.sql", "finish.sql", "up_and_finish.sql", "down.sql"
BOTH_DOWN = "down_from_finished.sql"


def digest(*texts: str) -> str:
    """Line ends apart, which version control may change."""
    return hashlib.sha256("".join(texts).replace("\r\n", "\n").encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Scripts:
    up: Script
    down: Script
    """From applied to pending."""
    finish: Script | None = None
    unfinish: Script | None = None
    both: Script | None = None
    facts: dict[str, Any] | None = None
    both_down: Script | None = None

    @classmethod
    def of(cls, life: Life) -> Self:
        ddl = life.ddl
        names = f"{listed(life.sources, 8)} on {ddl.engine.name}"

        def script(heading: str, operations: Iterable[Operation]) -> Script:
            return ddl.script(heading, list(operations))

        if not ddl.is_transactional:
            up = script(f"Builds new tables and a view beside {names}, and only reads those.", Beside(life).up())
            return cls(up, script("Drops what up.sql built.", Beside(life).down()), facts=_facts(life))
        schedule = schedule_of(life)
        works = "The old tables work as before." if ddl.follows else "Each old name is left on a view."
        noise = " If the migration is only applied, a shell reports errors in this part, which then changes nothing."
        shortcut = list(schedule.down_from_finished())
        return cls(
            script(f"Applies the changes to {names}. {works}", schedule.up()),
            script(f"{SECOND_PART}of 2 undoes up.sql.", schedule.down()),
            script(f"Finishes the changes to {names}.", schedule.finish()),
            script(f"Restores {names}. Part 1 of 2 undoes finish.sql.{noise * (not ddl.alters)}", schedule.unfinish()),
            script(f"Does what up.sql and finish.sql do to {names}, with less work.", schedule.up_and_finish()),
            _facts(life),
            script(f"Does what both parts of down.sql do to {names}, with less work.", shortcut) if shortcut else None,
        )

    @cached_property
    def files(self) -> dict[str, str]:
        if not (self.finish and self.unfinish and self.both):
            return {UP: self.up.text, DOWN: self.down.text}
        down = f"{self.unfinish.text}\n{self.down.text}"
        files = {UP: self.up.text, FINISH: self.finish.text, BOTH: self.both.text, DOWN: down}
        return files | ({BOTH_DOWN: self.both_down.text} if self.both_down else {})

    @property
    def manifest(self) -> dict[str, Any]:
        digests = {"digest": digest(self.files[UP], self.files.get(FINISH, ""))}
        digests |= {"down_digest": digest(self.files[DOWN])} if self.both_down else {}
        return {"migration": (self.facts or {}) | digests}


def _facts(life: Life) -> dict[str, Any]:
    ddl, stages = life.ddl, (life.pending, life.applied, life.finished) if life.ddl.is_transactional else ()
    rules = _stored(life, (rule for _, rule in life.rules)) if stages else []
    on_trial = _stored(life, trial_rules(life)) if stages and ddl.follows else rules
    overridden = {
        state: _stored(life, (rule for move in life.moves for rule in move.overridden(ddl, stage.places)))
        for state, stage in list(zip(STAGES, stages, strict=False))[2 if ddl.follows else 1 :]
    }
    rebuilt = (name for name, table in life.finished.defined.items() if table.name == name and table.origin)
    objects = {name: _objects([stage.tables[name] for stage in stages if name in stage.tables]) for name in rebuilt}
    signs = (
        {"kind": each.kind, "table": target.path_of(each.source.name), "columns": each.source.column_names}
        | each.sign()
        for each in life.changes
    )
    return {
        "work_table": target.path_of(ddl.work_table),
        "signs": list(signs),
        "uses": sorted({str(name) for change in life.changes for name, _ in change.relies_on()}),
        "rules": rules,
        **({} if on_trial == rules else {"trial_rules": on_trial}),
        **({"overridden": overridden} if any(overridden.values()) else {}),
        "rebuilt": [{"table": target.path_of(name), "objects": own} for name, own in objects.items() if not ddl.alters],
        "versions": [] if ddl.alters else list(_versions(stages)),
        "moved": moved_columns_of(life),
        "target": target.stored(life),
    }


def _stored(life: Life, rules: Iterable[Rule]) -> list[dict[str, Any]]:
    line = life.ddl.line
    return [
        {"table": rule.table, "says": rule.says, "columns": rule.offenders.named_selects, "sql": line(rule.offenders)}
        for rule in rules
    ]


def _versions(stages: Sequence[Stage]) -> Iterator[dict[str, Any]]:
    """Of each table that is there at every stage, and is built again on the way."""
    rebuilt = {name for pair in itertools.pairwise(stages) for name in Rebuilding(*pair).replaced}
    for name in sorted(rebuilt):
        tables = [stage.defined[name] for stage in stages if name in stage.defined]
        if len(tables) == len(stages) and all(table.type == "table" for table in tables):
            columns = list(dict.fromkeys(each for table in tables for each in table.column_names))
            lasting = [each for each in columns if all(each in table.column_names for table in tables)]
            names = {state: target.path_of(table.name) for state, table in zip(STAGES, tables, strict=True)}
            yield names | {"columns": columns, "lasting": lasting}


def _objects(versions: list[Table]) -> list[str]:
    indexes = {index.name for table in versions for index in table.indexes}
    return sorted(indexes.union(trigger.name for table in versions for trigger in table.triggers))
