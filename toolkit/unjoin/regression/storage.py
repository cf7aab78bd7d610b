"""Models kept in the database: three tables, a view for each model and, where the engine has them, a macro."""

import itertools
import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from sqlglot import exp

from unjoin.documents import document
from unjoin.engines import Engine, sql
from unjoin.engines.analytics import real
from unjoin.errors import QueryError, UnjoinError
from unjoin.regression import model_sql
from unjoin.regression.design import Design
from unjoin.regression.results import (
    Confusion,
    Estimate,
    Fit,
    LinearQuality,
    LogisticQuality,
    Model,
    Quality,
    Skipped,
    Term,
)
from unjoin.regression.specification import Method, Specification
from unjoin.schema import Column, Kind, Table
from unjoin.schema.tables import MODEL_TABLES
from unjoin.text import resolve

FORMAT = 1
MODELS, COEFFICIENTS, HISTORY = MODEL_TABLES

_LONGEST_NAME = 48  # bytes: with a suffix, it must stay within PostgreSQL's 63
_ROWS_AN_INSERT = 500
_FIGURES = ("r_squared", "rmse", "f_statistic", "log_likelihood", "accuracy", "auc")
_ESTIMATES = ("coefficient", "standard_error", "statistic", "p_value", "lower", "upper", "odds_ratio")
_KEY = {"model": "TEXT", "fit": "BIGINT", "group_name": "TEXT"}
_LAYOUT = {
    MODELS: _KEY
    | {"format": "BIGINT"}
    | dict.fromkeys(("kind", "source", "target", "method"), "TEXT")
    | dict.fromkeys(("rows_used", "rows_left_out"), "BIGINT")
    | dict.fromkeys(("cost", *_FIGURES), "DOUBLE")
    | {"definition": "TEXT"},
    COEFFICIENTS: _KEY
    | {"position": "BIGINT"}
    | dict.fromkeys(("term", "feature", "level"), "TEXT")
    | dict.fromkeys(_ESTIMATES, "DOUBLE"),
    HISTORY: _KEY | {"iteration": "BIGINT", "cost": "DOUBLE"},
}

Record = dict[str, Any]


def require_free(engine: Engine, name: str, *, replacing: bool) -> str | None:
    """Refuse a name that cannot be used. Return the kept model that it would replace."""
    if not name.strip() or not name.isprintable() or len(name.encode()) > _LONGEST_NAME:
        raise UnjoinError(f"a model's name is 1 to {_LONGEST_NAME} bytes of printable text; choose another")
    old = next((kept for kept in names(engine) if kept.casefold() == name.casefold()), None)
    if old is not None and not replacing:
        raise UnjoinError(f"{engine.label} already has a model {old}; add --replace, or choose another name")
    if old is None and (_find(engine, f"{name}_predictions") or engine.analytics.has_macro(f"{name}_predict")):
        raise UnjoinError(f"{engine.label} already has a {name}_predictions or {name}_predict; choose another name")
    return old


def keep(design: Design, model: Model, name: str, *, replacing: bool) -> Model:
    """Store a model whole, or not at all."""
    engine = design.engine
    view, macro = f"{name}_predictions", f"{name}_predict"
    query = model_sql.predictions(design, model.fits)
    if any(table.name.casefold() == view.casefold() for table in query.find_all(exp.Table)):
        raise UnjoinError(f"{view} cannot be its own source; choose another name")
    with engine.transaction():
        engine.forget_catalog()
        if (old := require_free(engine, name, replacing=replacing)) is not None:
            _remove(engine, old)
        for table, layout in _LAYOUT.items():
            columns = [exp.ColumnDef(this=sql.name(c), kind=exp.DataType.build(kind)) for c, kind in layout.items()]
            engine.execute(
                exp.Create(kind="TABLE", exists=True, this=exp.Schema(this=sql.table(table), expressions=columns))
            )
        engine.execute(sql.create_as("VIEW", sql.table(view), query))
        is_row_by_row = not any(v.expression.tree.find(exp.Window, exp.Select) for v in (*design.features, *design.by))
        parameters = [column.name for column in design.inputs]
        has_macro = is_row_by_row and engine.analytics.create_macro(
            macro, parameters, model_sql.hypothesis(design, model.fits)
        )
        model = replace(model, name=name, view=view, macro=macro if has_macro else None)
        for table, records in _records(model).items():
            _insert(engine, table, records)
    return model


def drop(engine: Engine, name: str) -> str:
    """Remove a model, and the tables with the last one."""
    with engine.snapshot():
        name = resolve(name, names(engine), "model", engine.label)
        if readers := _views_reading(engine, [f"{name}_predictions"]):
            raise UnjoinError(f"{name}_predictions is read by the view {readers[0]}; drop that first")
    with engine.transaction():
        _remove(engine, name)
        if not names(engine) and not _views_reading(engine, MODEL_TABLES):
            for table in _LAYOUT:
                engine.execute(exp.Drop(kind="TABLE", exists=True, tables=[sql.table(table)]))
    return name


def _views_reading(engine: Engine, tables: Sequence[str]) -> list[str]:
    mention = re.compile(rf"(?i)(?<!\w)({'|'.join(map(re.escape, tables))})(?!\w)")
    views = (table for table in engine.catalog.tables if table.type == "view" and table.name.name not in tables)
    return [str(view.name) for view in views if mention.search(view.sql)]


def names(engine: Engine) -> list[str]:
    """The kept models, once the tables are known to be ours and no newer than this version."""
    present = [table for table in (_find(engine, name) for name in _LAYOUT) if table]
    found: list[tuple[Any, ...]] = []
    if (models := _find(engine, MODELS)) and {"model", "format"} <= set(models.column_names):
        columns = (sql.column(name, "t") for name in ("model", "format"))
        found = engine.query(sql.select(*columns).distinct().from_(sql.table(MODELS, "t")))
    if newer := [version for _, version in found if version != FORMAT]:
        raise UnjoinError(f"{MODELS} has format {newer[0]}, and this unjoin reads format {FORMAT}; upgrade unjoin")
    for table in present:
        if not set(_LAYOUT[table.name.name.lower()]) <= set(table.column_names):
            raise UnjoinError(f"{table.name} lacks the columns of unjoin's model tables; rename it")
    return sorted(name for name, _ in found)


def load_all(engine: Engine) -> tuple[Model, ...]:
    return tuple(_load(engine, name) for name in names(engine))


def load(engine: Engine, name: str) -> Model:
    return _load(engine, resolve(name, names(engine), "model", engine.label))


def _find(engine: Engine, name: str) -> Table | None:
    return next((t for t in engine.catalog.tables if not t.name.schema and t.name.name.lower() == name.lower()), None)


def _remove(engine: Engine, name: str) -> None:
    if (view := _find(engine, f"{name}_predictions")) and view.type == "view":
        engine.execute(exp.Drop(kind="VIEW", tables=[sql.table(view.name)]))
    engine.analytics.drop_macro(f"{name}_predict")
    for table in _LAYOUT:
        if _find(engine, table):
            mine = sql.column("model", table).eq(sql.literal(name))
            engine.execute(exp.Delete(this=sql.table(table), where=exp.Where(this=mine)))


def _records(model: Model) -> dict[str, list[Record]]:
    specification = model.specification
    records: dict[str, list[Record]] = {table: [] for table in _LAYOUT}
    shared = {
        "specification": specification,
        "inputs": [[column.name, column.type, column.kind] for column in model.inputs],
        "confidence": model.confidence,
        "macro": model.macro,
    }
    for number, fit in enumerate(model.fits):
        key = {"model": model.name, "fit": number, "group_name": ", ".join(fit.group) if fit.group else None}
        details = {
            name: getattr(fit, name) for name in ("group", "levels", "quality", "converged", "learning_rate", "notes")
        }
        records[MODELS].append(
            key
            | {name: getattr(fit.quality, name, None) for name in _FIGURES}
            | {
                "format": FORMAT,
                "kind": "logistic" if specification.logistic else "linear",
                "source": specification.source,
                "target": specification.target,
                "method": model.method.value,
                "rows_used": fit.rows,
                "rows_left_out": model.rows_left_out,
                "cost": fit.cost,
                "definition": json.dumps(
                    document(shared | details | ({"skipped": model.skipped} if model.skipped and not number else {}))
                ),
            }
        )
        records[COEFFICIENTS] += [
            key | asdict(e) | {"position": i, "term": e.term.name, "feature": e.term.feature, "level": e.term.level}
            for i, e in enumerate(fit.estimates)
        ]
        records[HISTORY] += [key | {"iteration": i, "cost": cost} for i, cost in enumerate(fit.history)]
    return records


def _insert(engine: Engine, table: str, records: Sequence[Record]) -> None:
    into = exp.Schema(this=sql.table(table), expressions=[*map(sql.name, _LAYOUT[table])])
    for start in range(0, len(records), _ROWS_AN_INSERT):
        rows = [
            exp.Tuple(expressions=[_literal(record[column]) for column in _LAYOUT[table]])
            for record in records[start : start + _ROWS_AN_INSERT]
        ]
        engine.execute(exp.Insert(this=into, expression=exp.Values(expressions=rows)))


def _literal(value: str | int | float | None) -> exp.Expr:
    if isinstance(value, float):
        return real(value) if math.isfinite(value) else exp.Null()
    return sql.literal(value)


def _load(engine: Engine, name: str) -> Model:
    try:
        rows = _read(engine, MODELS, name)
        estimates, history = (_by_fit(_read(engine, table, name)) for table in (COEFFICIENTS, HISTORY))
        fits = tuple(_fit(row, estimates[row["fit"]], history.get(row["fit"], [])) for row in rows)
        definition = json.loads(rows[0]["definition"])
        asked: Record = {k: tuple(v) if isinstance(v, list) else v for k, v in definition["specification"].items()}
        return Model(
            Specification(**asked),
            Method(rows[0]["method"]),
            fits,
            rows[0]["rows_left_out"],
            definition["confidence"],
            tuple(Column(column, declared, Kind(kind)) for column, declared, kind in definition["inputs"]),
            tuple(Skipped(tuple(s["group"]), s["rows"], s["reason"]) for s in definition.get("skipped", ())),
            name,
            f"{name}_predictions",
            definition["macro"],
        )
    except (QueryError, KeyError, TypeError, ValueError, AttributeError) as error:
        raise UnjoinError(f"the rows of the model {name} have been damaged; drop it and fit it again") from error


def _read(engine: Engine, table: str, name: str) -> list[Record]:
    columns = [sql.column(column, "t") for column in _LAYOUT[table]]
    query = sql.select(*columns).from_(sql.table(table, "t")).where(columns[0].eq(sql.literal(name)))
    return [dict(zip(_LAYOUT[table], row, strict=True)) for row in engine.query(query.order_by(columns[1], columns[3]))]


def _by_fit(records: Iterable[Record]) -> dict[int, list[Record]]:
    return {number: list(found) for number, found in itertools.groupby(records, lambda record: record["fit"])}


def _fit(row: Record, estimates: Sequence[Record], history: Sequence[Record]) -> Fit:
    details = json.loads(row["definition"])
    if [estimate["position"] for estimate in estimates] != list(range(len(estimates))):
        raise ValueError("a coefficient is missing")
    return Fit(
        tuple(
            Estimate(
                Term(e["term"], e["feature"], e["level"]), float(e["coefficient"]), *(e[n] for n in _ESTIMATES[1:])
            )
            for e in estimates
        ),
        row["rows_used"],
        row["cost"],
        _quality(details["quality"]),
        tuple(step["cost"] for step in history),
        details["converged"],
        details["learning_rate"],
        tuple(details["notes"]),
        tuple(details["group"]),
        {feature: tuple(levels) for feature, levels in details["levels"].items()},
    )


def _quality(stored: Mapping[str, Any] | None) -> Quality | None:
    if stored is None:
        return None
    if "confusion" in stored:
        return LogisticQuality(**{**stored, "confusion": Confusion(**stored["confusion"])})
    return LinearQuality(**stored)
