"""The checks that a migration's scripts make, whatever the engine."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from sqlglot import exp

from unjoin import sql
from unjoin.changes import Move, Places
from unjoin.changes.base import Guard, alias_of
from unjoin.engines.ddl.script import DROP_UNUSED, FOR_SHELLS
from unjoin.migration.stages import Life, Stage
from unjoin.migration.trial_rules import trial_rules
from unjoin.schema import TableName
from unjoin.sql.dialect import Equality
from unjoin.sql.operations import Expect, Expected, Refuse

PLAN_AGAIN = "make the schemas agree, or plan again"
UNDO_FIRST = "undo those changes first"
UNDO_OR_REVERT = "undo that, or revert and plan again"
Direct = Callable[[TableName], exp.Expr]
"""That a new table has been written to directly."""


def relied_on(life: Life, stage: Stage, remedy: str, *more: Expected) -> Expect:
    """The columns that the changes read, in the tables that `more` does not speak of."""
    columns: dict[TableName, dict[str, None]] = {}
    for change in life.changes:
        for name, own in change.relies_on():
            columns.setdefault(name, {}).update(dict.fromkeys(own))
    known = {each.table.name for each in more}
    tables = ((stage.defined.get(name), own) for name, own in columns.items())
    kept = (Expected(t, tuple(n for n in own if n in t.column_names)) for t, own in tables if t and t.name not in known)
    indexes = ((change.source, tuple(change.relied_indexes())) for change in life.changes if stage is life.pending)
    more += tuple(Expected(table, (), indexes=own) for table, own in indexes if own)
    about = "The schema must be one that this was written for."
    split = () if stage is life.finished else tuple(move.source.name for move in life.moves)
    return Expect((*kept, *more), stage.catalog, remedy, is_first=stage is life.pending, split=split, comment=about)


def misfit(move: Move, remedy: str = "see unjoin status") -> str:
    return f"rows of {move.source.name} do not fit the plan; {remedy}"


def proof(
    move: Move, offenders: exp.Expr, remedy: str = "see unjoin status", catch_up: Iterable[exp.Expr] = ()
) -> Refuse:
    name, statements = move.source.name, tuple(catch_up)
    about = ", after catching up on any write that was missed" * bool(statements)
    comment = f"Prove that the new tables give back {name}, value for value{about}."
    return Refuse(offenders, misfit(move, remedy), statements, comment=comment)


def is_sighted(equality: Equality, move: Move) -> Iterator[Refuse]:
    """A shell may be unable to tell some values apart, as SQLite's cannot the two zeros."""
    source = move.source
    blind = [equality.unseen(column, sql.column(column.name, "t")) for column in map(source.column, move.lineage.moved)]
    if conditions := [each for each in blind if each]:
        failure = f"this shell cannot tell 0.0 from -0.0 in {source.name}; run the migration with unjoin"
        yield Refuse(sql.rows_of(sql.table(source.name, "t"), sql.any_of(conditions)), failure, comment=FOR_SHELLS)


def rules(
    life: Life, *unguarded: Guard, originals: Mapping[TableName, exp.Table] | None = None, on_trial: bool = False
) -> Iterator[Refuse]:
    """Check the rules that nothing else would stop a breach of in time. The new tables must be filled by then."""
    due = trial_rules(life) if on_trial else life.rules_once_built
    old = {(*name.schemas, name.name): table for name, table in (originals or {}).items()}
    for rule in (rule for rule in due if rule.guard in unguarded):
        failure, query = f"rows of {rule.table} break {rule.says}; see unjoin status", rule.test or rule.offenders
        offenders = (rule.on_copy or _reading(old, query)) if old else query
        yield Refuse(offenders, failure, comment=f"No row of {rule.table} may break {rule.says}.")


def _reading(tables: Mapping[tuple[str, ...], exp.Table], query: exp.Expr) -> exp.Expr:
    """A copy of a query that finds some tables, given by their paths, in other places."""
    query = query.copy()
    for table in list(query.find_all(exp.Table)):
        if other := tables.get(tuple(part.name for part in table.parts)):
            table.replace(sql.located(other, table.alias_or_name))
    return query


def nothing_left_behind(life: Life, places: Places, *, only_if: Direct | None = None) -> Iterator[Refuse]:
    """The old tables have no place for a row of a new one that none of theirs uses."""
    ddl = life.ddl
    for name in life.created:
        users, alias = life.users(name), alias_of(name)
        conditions = [sql.negated(m.is_used(ddl, places, name, by_old_rows=bool(only_if))) for m in users]
        unused = sql.rows_of(sql.located(name, alias), sql.all_of([*([only_if(name)] if only_if else []), *conditions]))
        source, place = users[0].source.name, "row or column" if name in users[0].extracted else "row"
        failure = (
            f"{name} has rows that are in no {place} of {source}, and reverting would lose them; "
            f"use or delete them, or revert with {DROP_UNUSED}"
        )
        yield Refuse(unused, failure, waiver=DROP_UNUSED, comment=f"{source} has no place for an unused row of {name}.")
    for move in () if only_if else life.moves:
        if disagreement := move.disagreement(ddl, places):
            what = f"the tables behind {move.source.name} disagree about a column that they both store"
            yield Refuse(disagreement, f"{what}; make them agree first", comment="Copies of a column must agree.")
        for rule in move.overridden(ddl, places):
            failure = (
                f"{rule.table} may have the only copy of parts of some cells of {rule.says} that have been changed; "
                f"see unjoin status, or revert with {DROP_UNUSED} and lose them"
            )
            about = f"No part of {rule.says} may be only in {rule.table}."
            yield Refuse(rule.offenders, failure, waiver=DROP_UNUSED, comment=about)
