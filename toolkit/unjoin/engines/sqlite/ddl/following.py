"""The triggers of a trial. They are AFTER triggers on the table itself, so each statement answers as it did before.

The work table has a row while they write. At any other time a new table refuses a write that the old one would miss.
"""

from collections.abc import Iterator, Sequence

from sqlglot import exp

from unjoin import sql
from unjoin.engines.ddl.base import Ddl
from unjoin.engines.ddl.script import SIGNATURE
from unjoin.schema import TableName, Trigger
from unjoin.schema.lineage import OWN_TRIGGER
from unjoin.sql.operations import Follow, Reach, Trial


def triggers(ddl: Ddl, trial: Trial) -> Iterator[Trigger]:
    for follow in (follow for follow in trial.follows if follow.add):
        yield from _following(ddl, follow)
    for reach in {reach.table.name: reach for reach in trial.reaches}.values():
        uses = [other for other in trial.reaches if other.table.name == reach.table.name]
        yield from _guarding(ddl, reach, uses)


def trigger(ddl: Ddl, table: TableName, event: str, when: str, body: Sequence[str], name: str = "") -> Trigger:
    name = name or f"{OWN_TRIGGER}{table.name} {event.split()[1].lower()}"
    head = f"CREATE TRIGGER {ddl.quote(name)} {event} ON {ddl.table_name(table)}{f' WHEN {when}' * bool(when)} BEGIN"
    if len(body) == 1:
        return Trigger(name, ddl.text(f"{head} {body[0]}; END"))
    return Trigger(name, "\n".join([ddl.text(head), *(f"{ddl.text(statement, 2)};" for statement in body)]) + " END")


def _following(ddl: Ddl, follow: Follow) -> Iterator[Trigger]:
    source, work = follow.source.name, ddl.table_name(ddl.work_table)

    def flagged(*statements: exp.Expr) -> list[str]:
        return [f"INSERT INTO {work} VALUES ('following')", *map(ddl.line, statements), f"DELETE FROM {work}"]

    is_news = "" if follow.remove else ddl.line(sql.negated(follow.is_held("NEW")))
    yield trigger(ddl, source, "AFTER INSERT", is_news, flagged(*follow.add))
    yield trigger(ddl, source, "AFTER UPDATE", ddl.line(follow.is_changed), flagged(*follow.add, *follow.remove))
    if follow.remove:
        yield trigger(ddl, source, "AFTER DELETE", "", flagged(*follow.remove))


def _guarding(ddl: Ddl, reach: Reach, uses: list[Reach]) -> Iterator[Trigger]:
    name, is_direct = reach.table.name, f"NOT EXISTS (SELECT 1 FROM {ddl.table_name(ddl.work_table)})"
    refusal = f"SELECT RAISE(ABORT, {ddl.literal(f'{SIGNATURE}until finish, write to {reach.source}')})"
    is_used = ddl.line(sql.all_of([sql.verbatim(is_direct), sql.any_of(each.is_used.copy() for each in uses)]))
    columns = ", ".join(map(ddl.quote, reach.columns))
    yield trigger(ddl, name, "BEFORE INSERT", is_direct, [refusal])
    yield trigger(ddl, name, f"BEFORE UPDATE OF {columns}", is_direct, [refusal])
    yield trigger(ddl, name, "BEFORE DELETE", is_direct if reach.delete else is_used, [refusal])
