"""Models kept in the database: their rows, a view for each model and, where the engine has them, a macro."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sqlglot import exp

from unjoin import sql
from unjoin.engines import Engine
from unjoin.errors import QueryError, UnjoinError
from unjoin.regression.keeping.records import FORMAT, LAYOUT, MODELS, Record, from_records, to_records, view_of
from unjoin.regression.results import Model
from unjoin.regression.scoring import model_sql
from unjoin.regression.terms.design import ModelDesign
from unjoin.regression.terms.rows import listed_rows
from unjoin.regression.terms.sources import mentions
from unjoin.schema import Table, TableName
from unjoin.text import resolve

_LONGEST_NAME = 48  # bytes: with a suffix, it must stay within PostgreSQL's 63
_ROWS_AN_INSERT = 500


def require_free(engine: Engine, name: str, *, replacing: bool) -> str | None:
    """Refuse a name that cannot be used. Return the kept model that it would replace."""
    if not name.strip() or not name.isprintable() or len(name.encode()) > _LONGEST_NAME:
        raise UnjoinError(f"a model's name is 1 to {_LONGEST_NAME} bytes of printable text; choose another")
    old = next((kept for kept in names(engine) if kept.casefold() == name.casefold()), None)
    if old is not None and not replacing:
        raise UnjoinError(f"{engine.label} already has a model {old}; add --replace, or choose another name")
    if old is None and (_find(engine, view_of(name)) or engine.analytics.has_macro(_macro_of(name))):
        raise UnjoinError(f"{engine.label} already has a {view_of(name)} or {_macro_of(name)}; choose another name")
    return old


def keep(design: ModelDesign, model: Model, name: str, *, replacing: bool) -> Model:
    """Store a model whole, or not at all."""
    engine = design.engine
    view, macro = view_of(name), _macro_of(name)
    query = model_sql.predictions(model_sql.with_effects(design, model.fits, name), model.fits)
    if any(table.name.casefold() == view.casefold() for table in query.find_all(exp.Table)):
        raise UnjoinError(f"{view} cannot be its own source; choose another name")
    with engine.transaction():
        engine.forget_catalog()
        if (old := require_free(engine, name, replacing=replacing)) is not None:
            _remove(engine, old)
        for table, layout in LAYOUT.items():
            columns = [exp.ColumnDef(this=sql.name(c), kind=exp.DataType.build(kind)) for c, kind in layout.items()]
            engine.execute(
                exp.Create(kind="TABLE", exists=True, this=exp.Schema(this=sql.table(table), expressions=columns))
            )
        engine.execute(sql.create_as("VIEW", sql.table(view), query))
        is_row_by_row = not any(v.expression.tree.find(exp.Window, exp.Select) for v in (*design.features, *design.by))
        parameters = [column.name for column in design.inputs]
        has_macro = (
            is_row_by_row
            and not design.absorbed
            and engine.analytics.create_macro(macro, parameters, model_sql.hypothesis(design, model.fits))
        )
        model = replace(model, name=name, view=view, macro=macro if has_macro else None)
        for table, records in to_records(model).items():
            _insert(engine, table, records)
    return model


def drop(engine: Engine, name: str) -> str:
    """Remove a model, and the tables with the last one."""
    with engine.snapshot():
        name = resolve(name, names(engine), "model", engine.label)
        if readers := _views_reading(engine, [view_of(name)]):
            raise UnjoinError(f"{view_of(name)} is read by the view {readers[0]}; drop that first")
    with engine.transaction():
        _remove(engine, name)
        engine.forget_catalog()
        if not names(engine) and not _views_reading(engine, list(LAYOUT)):
            for table in LAYOUT:
                engine.execute(exp.Drop(kind="TABLE", exists=True, tables=[sql.table(table)]))
    return name


def _views_reading(engine: Engine, tables: Sequence[str]) -> list[str]:
    views = (table for table in engine.catalog.tables if table.type == "view" and table.name.name not in tables)
    return [str(view.name) for view in views if any(mentions(view, table) for table in tables)]


def names(engine: Engine) -> list[str]:
    """The kept models, once the tables are known to be ours and no newer than this version."""
    present = [table for table in (_find(engine, name) for name in LAYOUT) if table]
    found: list[tuple[Any, ...]] = []
    if (models := _find(engine, MODELS)) and {"model", "format"} <= set(models.column_names):
        columns = (sql.column(name, "t") for name in ("model", "format"))
        found = engine.query(sql.select(*columns).distinct().from_(sql.table(MODELS, "t")))
    if newer := [version for _, version in found if version not in range(1, FORMAT + 1)]:
        raise UnjoinError(f"{MODELS} has format {newer[0]}, and this unjoin reads up to {FORMAT}; upgrade unjoin")
    for table in present:
        if not set(LAYOUT[table.name.name.lower()]) <= set(table.column_names):
            raise UnjoinError(f"{table.name} lacks the columns of unjoin's model tables; rename it")
    return sorted(name for name, _ in found)


def load_all(engine: Engine) -> tuple[Model, ...]:
    return tuple(_load(engine, name) for name in names(engine))


def load(engine: Engine, name: str) -> Model:
    return _load(engine, resolve(name, names(engine), "model", engine.label))


def _macro_of(name: str) -> str:
    return f"{name}_predict"


def _find(engine: Engine, name: str) -> Table | None:
    return next((t for t in engine.catalog.tables if not t.name.schema and t.name.name.lower() == name.lower()), None)


def _remove(engine: Engine, name: str) -> None:
    if (view := _find(engine, view_of(name))) and view.type == "view":
        engine.execute(exp.Drop(kind="VIEW", tables=[sql.table(view.name)]))
    engine.analytics.drop_macro(_macro_of(name))
    for table in LAYOUT:
        if _find(engine, table):
            mine = sql.column("model", table).eq(sql.literal(name))
            engine.execute(sql.delete(sql.table(table), mine))


def _insert(engine: Engine, table: str, records: Sequence[Record]) -> None:
    for start in range(0, len(records), _ROWS_AN_INSERT):
        rows = ([*map(record.get, LAYOUT[table])] for record in records[start : start + _ROWS_AN_INSERT])
        engine.execute(sql.insert(TableName(table), LAYOUT[table], listed_rows(engine, rows)))


def _load(engine: Engine, name: str) -> Model:
    try:
        return from_records({table: _read(engine, table, name) for table in LAYOUT})
    except (QueryError, KeyError, TypeError, ValueError, AttributeError) as error:
        raise UnjoinError(f"the rows of the model {name} have been damaged; drop it and fit it again") from error


def _read(engine: Engine, table: str, name: str) -> list[Record]:
    columns = [sql.column(column, "t") for column in LAYOUT[table]]
    query = sql.select(*columns).from_(sql.table(table, "t")).where(columns[0].eq(sql.literal(name)))
    return [dict(zip(LAYOUT[table], row, strict=True)) for row in engine.query(query.order_by(columns[1], columns[3]))]
