"""How the children and the exceptions follow the old rows. They hold nothing of their own, so they are written anew."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from sqlglot import exp

from unjoin import sql
from unjoin.changes.base import Places, alias_of
from unjoin.changes.reshape.exceptions import Exceptions
from unjoin.changes.reshape.levels import Level, converted, rows_at
from unjoin.changes.reshape.rebuilding import rebuilt
from unjoin.changes.split import Split
from unjoin.changes.split.following import Following
from unjoin.changes.split.queries import row
from unjoin.changes.steps import Values
from unjoin.schema import Role, Table
from unjoin.sql import exists, negated, rows_of
from unjoin.sql.dialect import Dialect
from unjoin.sql.operations import Follow
from unjoin.sql.proof import differences
from unjoin.theory.dependencies import Columns


@dataclass(frozen=True)
class Owned:
    """A new table whose rows each belong to one old row, or to one entity."""

    table: Table
    """Its columns and its key."""
    rows: exp.Select
    reference: Mapping[str, str]
    """Its own name for each column of the owner's key in the first level's wide table."""
    is_shared: bool
    split: Split | None = None
    """That whose main table it is."""

    @property
    def alias(self) -> str:
        return alias_of(self.table.name)

    @property
    def stored(self) -> exp.Expr:
        return sql.located(self.table.name, self.alias)

    def owner_value(self, column: str) -> exp.Expr:
        return row(self.alias)(self.reference[column])

    def is_of(self, dialect: Dialect, level: Level, wide: Values) -> exp.Expr:
        """That a stored row belongs to a row of the wide table."""
        return level.is_owner(dialect, wide, row(self.alias), self.reference)

    def has_owner(self, dialect: Dialect, level: Level) -> exp.Expr:
        alias = alias_of(level.source.name)
        return exists(rows_of(sql.source(level.wide(dialect), alias), self.is_of(dialect, level, row(alias))))

    def is_orphan(self, dialect: Dialect, level: Level) -> exp.Expr:
        return negated(self.has_owner(dialect, level))

    def insert(self) -> exp.Expr:
        return sql.insert(self.table.name, self.rows.named_selects, self.rows.copy())

    def insert_lacking(self) -> exp.Expr:
        alias = f"new {self.alias}"[:60]
        same = sql.all_of(sql.equal(row(self.alias)(name), row(alias)(name)) for name in self.table.keys[0])
        lacking = rows_of(
            sql.subquery(self.rows.copy(), alias), negated(exists(rows_of(self.stored, same))), exp.Star()
        )
        return sql.insert(self.table.name, self.rows.named_selects, lacking)

    def differing(self, dialect: Dialect, among: exp.Expr | None = None) -> exp.Select:
        """The stored rows, or some, that it should not have, and those that it lacks."""
        names = self.rows.named_selects
        columns = list(map(self.table.column, names))
        ours = rows_of(self.stored, among, *map(row(self.alias), names))
        theirs = rows_of(sql.subquery(self.rows.copy(), "t"), None, *map(row("t"), names))
        return differences(dialect.equality, columns, ours, theirs, shown=True)

    def stale(self, dialect: Dialect, among: exp.Expr | None = None) -> exp.Select:
        """The keys of the former."""
        found = self.differing(dialect, among)
        is_surplus = row("t")(found.named_selects[-1]) > 0
        return rows_of(sql.subquery(found, "t"), is_surplus, *map(row("t"), self.table.keys[0]))

    def delete_stale(self, dialect: Dialect, among: exp.Expr | None = None) -> exp.Expr:
        key = exp.Tuple(expressions=list(map(row(self.alias), self.table.keys[0])))
        is_stale = exp.In(this=key, query=exp.Subquery(this=self.stale(dialect, among)))
        return sql.delete(self.stored, sql.all_of([among.copy() if among else exp.true(), is_stale]))


def owned(dialect: Dialect, level: Level, exceptions: Exceptions | None) -> Iterator[Owned]:
    """In the order in which they are filled."""
    for child in level.children:
        for each in child.level.walk():
            split, name = each.split, each.source.name
            surrogates = map(dialect.surrogate, split.layout.tables[0].surrogates)
            columns = (*split.source.columns, *(replace(column, identity=None) for column in surrogates))
            rows = split.forward(dialect, Places(), name)
            reference = dict(zip(child.owner, split.source.keys[0], strict=False))
            yield Owned(replace(split.source, columns=columns), rows, reference, level.is_shared(child), split)
    if exceptions:
        wide = level.wide(dialect)
        old = wide.query or (None if level.split.layout.main else rows_at(dialect, wide, None))
        rows = exceptions.rows(dialect, level, rebuilt(dialect, level, Places(), old))
        yield Owned(exceptions.table(dialect, wide), rows, exceptions.reference, is_shared=False)


def fill(dialect: Dialect, level: Level, exceptions: Exceptions | None) -> Iterator[exp.Expr]:
    """Each table has its key during a trial, so ON CONFLICT passes over the rows that are there."""
    for each in owned(dialect, level, exceptions):
        yield from each.split.fill(dialect) if each.split else ()
        yield each.insert()


def mend(
    dialect: Dialect, level: Level, exceptions: Exceptions | None, share: Level | None = None
) -> Iterator[exp.Expr]:
    """Given a `share` of the level, only its rows' own children are written anew."""
    pairs = zip(level.children, (share or level).children, strict=True)
    children = tuple(whole if level.is_shared(whole) else part for whole, part in pairs)
    for each in owned(dialect, replace(share or level, children=children), exceptions):
        yield from each.split.catch_up(dialect) if each.split else ()
        if each.split is None and not dialect.alters:  # the exceptions are few, and nothing else is writing
            yield from (exp.Delete(this=sql.table(each.table.name)), each.insert())
        elif share is None or each.is_shared:
            yield from (each.delete_stale(dialect), each.insert_lacking())
        else:
            yield sql.delete(each.stored, each.is_orphan(dialect, level))
            yield sql.delete(each.stored, each.has_owner(dialect, share))
            yield each.insert()


def follow(dialect: Dialect, level: Level, exceptions: Exceptions | None) -> Follow:
    source = level.source
    new, old = (converted(dialect, level.conversions, row(alias)) for alias in ("NEW", "OLD"))

    def is_known_typo(column: str) -> exp.Expr:
        assert exceptions
        return sql.any_of(exceptions.has(dialect, level, new, n, row("NEW")(n)) for n in level.origins([column]))

    first, watched = Following(dialect, level.split.layout).follow(is_known_typo), _watched(level)
    row_id = dialect.row_id(source, "")
    is_numbered = level.surrogate is not None
    names = (*([row_id.name] if row_id and is_numbered else []), *source.column_names)
    one = level.over(dialect, sql.select(*(sql.aliased(row("NEW")(name), name) for name in names)), is_one_row=True)
    add, remove, clear = [in_wide(dialect, level, each) for each in first.add], [*first.remove], [*first.clear]
    for each in owned(dialect, one, exceptions):
        add += each.split.catch_up(dialect) if each.split else ()
        if each.is_shared:  # most writes leave an entity as it is, and need not lock its rows
            add += (each.delete_stale(dialect, each.is_of(dialect, level, new)), each.insert_lacking())
            continue
        add += (sql.delete(each.stored, each.is_of(dialect, level, new)), each.insert())
        is_left = sql.all_of([each.is_of(dialect, level, old), each.is_orphan(dialect, level)])
        remove.append(sql.delete(each.stored, is_left))
        clear.append(exp.Delete(this=sql.table(each.table.name)))
    changes = [negated(dialect.alike([(source.column(n), row("OLD")(n), row("NEW")(n)) for n in watched]))]
    changes += [row("OLD")(row_id.name).neq(row("NEW")(row_id.name))] if row_id and is_numbered and remove else []
    is_alone = len(add) == len(first.add)
    return Follow(
        source,
        is_changed=sql.any_of(changes),
        is_held=lambda alias: in_wide(dialect, level, first.is_held(alias), alias) if is_alone else exp.false(),
        add=tuple(add),
        remove=tuple(remove),
        clear=tuple(clear),
        lookup=None if level.conversions else first.lookup,
        sources_of_lookup=first.sources_of_lookup,
        to_entities=len(first.add),
    )


def _watched(level: Level) -> Columns:
    """The source's columns that the new tables hold or refer by."""
    parts = (part for part in level.split.layout.decomposition.parts if part.role is not Role.MAIN)
    names = level.origins([*level.key, *(name for part in parts for name in part.columns), *level.rebuilt])
    return tuple(name for name in names if not level.source.column(name).generated)


def in_wide(dialect: Dialect, level: Level, tree: exp.Expr, alias: str = "NEW") -> exp.Expr:
    """Have a tree that reads a row of the wide table read the source's row of the same alias."""
    made = {column.name for conversion in level.conversions for column in conversion.produced}
    value = converted(dialect, level.conversions, row(alias))

    def replaced(node: exp.Expr) -> exp.Expr:
        return value(node.name) if isinstance(node, exp.Column) and node.table == alias and node.name in made else node

    return tree.transform(replaced) if made else tree
