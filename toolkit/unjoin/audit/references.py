"""The declared foreign keys that are well formed, and the ways to give every row one parent."""

from collections.abc import Iterator

from sqlglot import exp

from unjoin.audit.remedies import Remedies
from unjoin.audit.scopes import Survey
from unjoin.audit.ways import Action, Way
from unjoin.checks.references import is_orphan, orphan_default
from unjoin.schema import ForeignKey, Table
from unjoin.theory import Request
from unjoin.theory.dependencies import Columns


def sound_keys(survey: Survey) -> Iterator[tuple[Table, ForeignKey, Table]]:
    """Each declared foreign key whose parent has the columns that it names, between its table and that parent."""
    for table in survey.tables:
        for key in table.foreign_keys:
            parent = survey.engine.catalog.by_name.get(key.parent)
            if (
                parent
                and not key.period
                and len(key.parent_columns) == len(key.columns)
                and {*key.parent_columns} <= {*parent.column_names}
            ):
                yield table, key, parent


def for_repeats(remedies: Remedies, parent: Table, key: Columns, *then: Action) -> tuple[Way, ...]:
    """The way to make a parent's key unique. `then` is what follows it."""
    when = f"If they are the same row of {parent.name}, delete all but the first. If not, give each a value of its own."
    return remedies.way(when, remedies.statements.delete_repeats(parent, key), *then)


def for_orphans(
    remedies: Remedies, table: Table, link: Request, *then: Action, mean_none: bool = False
) -> tuple[Way, ...]:
    """Neither way deletes a row. `then` is what follows either. Values that `mean_none` are only cleared.

    A column that is cleared also loses a default that has no parent.
    """
    adding, parent = remedies.statements.add_parents(table, link), remedies.catalog.table(link.parent)
    allowing = {}
    for name, key in zip(link.columns, link.parent_columns, strict=True):
        default = orphan_default(remedies.engine, table.column(name), parent, key)
        allowing[name] = remedies.allowing_null(table, name, drops_default=default is not None)
    # One NULL is enough to refer to nothing.
    cleared = [name for name in link.columns if not allowing[name]] or [
        min(allowing, key=lambda n: None in allowing[n])
    ]
    condition = is_orphan(remedies.engine, table, link)
    clearing = remedies.statements.update(table, {name: exp.Null() for name in cleared}, condition)
    if mean_none and (way := remedies.way("If it means none, store NULL.", *allowing[cleared[0]], clearing, *then)):
        return way
    restoring = remedies.way(
        f"If {parent.name} has lost rows, add them by their keys, and fill them in later.", adding, *then
    )
    return restoring + remedies.way("If the references are wrong, clear them.", *allowing[cleared[0]], clearing, *then)
