"""Compares a source such as a CSV file with a database, or with another source, by what its cells mean."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from sqlglot import exp

from unjoin import sql
from unjoin.checks.comparison import Verification, compare_tables
from unjoin.engines import Engine, open_engine
from unjoin.schema import Catalog, Family
from unjoin.storage.scratch import Scratch


def compare(original: Engine, new: Engine, names: Sequence[str] = (), *, witnesses: int = 5) -> Verification:
    """A source is identical to a database that holds its values, or that holds as text what was typed in it."""
    if original.is_database and new.is_database:
        return compare_tables(original, new, names, witnesses=witnesses)
    from unjoin.sources.engine import SourceEngine

    result = _compare(original, new, names, witnesses, None)
    source, database = (new, original) if original.is_database else (original, new)
    if result.identical or not database.is_database or not isinstance(source, SourceEngine) or not source.files:
        return result
    with database.snapshot():
        like, best = database.catalog, result
    for again in source.readings_like(like):
        with again:
            ours, theirs = (again, new) if source is original else (original, again)
            if (literal := _compare(ours, theirs, names, witnesses, like)).identical:
                return literal
        best = min(best, literal, key=_distance)
    if best is result:
        source.require_settled()
    return best


def _distance(result: Verification) -> tuple[int, int]:
    return sum(bool(each.problem) for each in result.tables), sum(
        each.lost_rows + each.invented_rows for each in result.tables
    )


def _compare(original: Engine, new: Engine, names: Sequence[str], witnesses: int, like: Catalog | None) -> Verification:
    with _stored(original, new, like) as ours, _stored(new, original, like) as theirs:
        if not new.is_database:
            _lend_name(ours, theirs, names)
        return compare_tables(ours, theirs, names, witnesses=witnesses)


@contextmanager
def _stored(engine: Engine, other: Engine, like: Catalog | None) -> Iterator[Engine]:
    """A source as `normalize` would store it for the other side, so that both are of one engine."""
    if engine.is_database:
        yield engine
        return
    from unjoin.sources.engine import SourceEngine
    from unjoin.sources.writing import write

    assert isinstance(engine, SourceEngine)
    in_sqlite = other.dialect == "sqlite" if other.is_database else not all(map(_has_variants, (engine, other)))
    with Scratch() as folder:
        write(engine, path := Path(folder, "unjoin source.sqlite" if in_sqlite else "unjoin source.duckdb"), like=like)
        with open_engine(path, engine.memory_limit) as stored:
            stored.label = engine.label
            yield stored


def _has_variants(source: Engine) -> bool:
    """Whether some values carry their own types, which SQLite's text for them would not show."""
    columns = (column for table in source.catalog.tables for column in table.columns)
    return any(column.datatype.holds(Family.VARIANT, Family.UNION) for column in columns)


def _lend_name(original: Engine, copy: Engine, names: Sequence[str]) -> None:
    """A data file's one table is called after the file, which is no reason to find it missing."""
    with original.snapshot():
        wanted, held = original.catalog.select(names), copy.catalog.select()
    if len(wanted) != 1 or len(held) != 1 or wanted[0].name.name.casefold() == held[0].name.name.casefold():
        return
    tables = copy.catalog.tables
    with copy.transaction():
        for table in tables:
            name = wanted[0].name.name + table.name.name.removeprefix(held[0].name.name)
            copy.execute(sql.create_as("VIEW", sql.table(name), sql.rows_of(sql.table(table.name), None, exp.Star())))
