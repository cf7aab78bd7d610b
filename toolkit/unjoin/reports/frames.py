"""The tables of each result, as Arrow. One with no rows still has its columns."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from unjoin import sql
from unjoin.audit.findings import Audit
from unjoin.checks import CheckResult, Verification
from unjoin.checks.inspection import Inspection
from unjoin.discovery import Discovery
from unjoin.documents import document
from unjoin.engines import open_engine
from unjoin.migration import Normalized, Plan
from unjoin.regression.results import Estimate, Evaluation, Model
from unjoin.repair.corrections import Repair
from unjoin.schema import Table
from unjoin.text import fresh
from unjoin.theory import Analysis

Frames = dict[str, Callable[[], pa.Table]]
Rows = Iterable[Mapping[str, Any]]


def arrow(rows: Rows, columns: Sequence[str] = ()) -> pa.Table:
    """Some columns of some rows, by default all. A row that lacks one is NULL in it."""
    rows = list(rows)
    names = columns or list(dict.fromkeys(name for row in rows for name in row))
    return pa.table({name: _array([row.get(name) for row in rows]) for name in names})


def _array(values: list[Any]) -> pa.Array:
    """SQLite lets a column mix types and Arrow does not, so such a column comes as text."""
    try:
        return pa.array(values)
    except (pa.ArrowException, OverflowError, UnicodeError):
        return pa.array([None if each is None else str(each).encode(errors="replace").decode() for each in values])


def listing(items: Iterable[object], columns: str) -> Callable[[], pa.Table]:
    """Some fields of each item's JSON."""
    return lambda: arrow(map(document, items), columns.split())


def within(parents: Iterable[Any], label: str, children: str, columns: str, source: str = "") -> Callable[[], pa.Table]:
    """The same for a list inside each item, beside the field that names the item."""

    def rows() -> Rows:
        return ({**child, label: each[source or label]} for each in map(document, parents) for child in each[children])

    return lambda: arrow(rows(), [label, *columns.split()])


def of_audit(audit: Audit) -> Frames:
    return {
        "findings": listing(audit.findings, "severity rule table columns message rows remedy command sql"),
        "tables": listing(audit.tables, "table rows columns normal_form repetition near_misses parts"),
    }


def of_plan(plan: Plan) -> Frames:
    return {
        "tables": within(plan.plans, "source", "tables", "name role rows key columns references surrogate"),
        "changes": within(plan.plans, "source", "changes", "kind columns moved into parent primary name"),
        "splits": within(plan.plans, "source", "splits", "dependency violates assumed evidence"),
        "skipped": listing(plan.skipped, "table change reason"),
    }


def of_normalized(result: Normalized) -> Frames:
    """The rows of the new database's tables, those that the plan has made first."""
    made = [table["name"] for each in document(result.plan.plans) for table in each["tables"]]
    with open_engine(result.output) as engine:
        tables = [table for table in engine.catalog.tables if not table.internal or table.holds_odd_cells]
    tables.sort(key=lambda table: [*made, table.name.name].index(table.name.name))
    return {str(table.name): partial(_stored, result.output, table) for table in tables}


def _stored(path: Path, table: Table) -> pa.Table:
    with open_engine(path) as engine:
        values = (sql.column(name, "t") for name in table.column_names)
        rows = engine.query(sql.rows_of(sql.source(table, "t"), None, *values))
    return pa.table({name: _array([row[i] for row in rows]) for i, name in enumerate(table.column_names)})


def of_repair(found: Repair) -> Frames:
    def listed(which: str) -> pa.Table:
        figures = ("column", "old", "new", "rows", "usual_rows")
        rows = (
            {"table": str(table.table), "verdict": str(each.verdict), "where": str(dict(each.where))}
            | {name: getattr(each, name) for name in figures}
            for table in found.tables
            for each in getattr(table, which)
        )
        return arrow(rows, ["table", *figures, "verdict", "where"])

    return {which: partial(listed, which) for which in ("corrections", "left")}


def of_check(result: CheckResult) -> Frames:
    rows = result.counted_witnesses
    return {"witnesses": lambda: arrow(rows, () if rows else result.dependency.columns)}


def of_verification(result: Verification) -> Frames:
    frames = {"tables": listing(result.tables, "table identical rows lost_rows invented_rows problem")}
    for each in result.tables:
        examples = {f"lost from {each.table}": each.lost, f"invented in {each.table}": each.invented}
        frames |= {name: partial(arrow, rows) for name, rows in examples.items() if rows}
    return frames


def of_inspection(result: Inspection) -> Frames:
    tables = (*result.tables, *result.views)
    return {
        "tables": listing(tables, "name type rows primary_key referenced_by"),
        "columns": within(tables, "table", "columns", "name type not_null default generated comment", "name"),
        "foreign_keys": within(tables, "table", "foreign_keys", "columns parent parent_columns", "name"),
        "indexes": within(tables, "table", "indexes", "name terms unique where", "name"),
    }


def foreign_keys(found: Iterable[object]) -> Callable[[], pa.Table]:
    return listing(found, "table columns parent parent_columns score declared orphan_rows reasons")


def of_discovery(found: Discovery) -> Frames:
    def described(dependencies: Iterable[Any], columns: str) -> pa.Table:
        def row(each: Any) -> dict[str, Any]:
            evidence = found.evidence.get(each)
            why = {"groups": evidence.groups, "chance": evidence.chance} if evidence else {}
            return {"dependency": str(each), **document(each), **why}

        return arrow(map(row, dependencies), ["dependency", *columns.split(), *["groups", "chance"] * found.ranked])

    def near(misses: Sequence[Any], *figures: str) -> pa.Table:
        rows = ({"dependency": str(each.dependency)} | {n: getattr(each, n) for n in figures} for each in misses)
        return arrow(rows, ["dependency", *figures])

    by_kind: dict[str, Frames] = {
        "fd": {
            "fds": lambda: described(found.fds, "lhs rhs"),
            "near_fds": lambda: near(found.near_fds, "rows", "groups", "error", "mu"),
        },
        "key": {"keys": lambda: described(found.keys, "columns")},
        "mvd": {
            "mvds": lambda: described(found.mvds, "lhs blocks"),
            "near_mvds": lambda: near(found.near_mvds, "missing_rows", "error"),
            "hidden_mvds": lambda: near(found.hidden_mvds, "behind"),
        },
        "fk": {"foreign_keys": foreign_keys(found.foreign_keys)},
    }
    return {name: frame for kind, own in by_kind.items() if kind in found.kinds for name, frame in own.items()}


def of_model(model: Model) -> Frames:
    """With a column for each variable that it is grouped by."""
    figures = [field.name for field in fields(Estimate) if field.name != "odds_ratio" or model.specification.logistic]
    by = [fresh(name, [*figures, "rows", "cost", "level", "effect", "variable"]) for name in model.specification.by]
    groups = [(dict(zip(by, fit.group, strict=True)), fit) for fit in model.fits]

    def estimates() -> Rows:
        for group, fit in groups:
            yield from (group | {n: getattr(e, n) for n in figures} | {"term": e.term.name} for e in fit.estimates)

    def effects() -> Rows:
        for group, fit in groups:
            for name, levels in fit.effects.items():
                yield from (group | {"variable": name, "level": k, "effect": v} for k, v in levels.items())

    def quality() -> Rows:
        return (group | {"rows": f.rows, "cost": f.cost} | (document(f.quality) or {}) for group, f in groups)

    frames = {"coefficients": lambda: arrow(estimates(), [*by, *figures]), "quality": lambda: arrow(quality())}
    return frames | ({"effects": lambda: arrow(effects())} if any(fit.effects for fit in model.fits) else {})


def of_evaluation(result: Evaluation) -> Frames:
    return {"quality": lambda: arrow([{"rows": result.rows, "cost": result.cost} | document(result.quality)])}


def of_analysis(analysis: Analysis) -> Frames:
    return {
        "decompositions": within(analysis.decompositions, "target", "parts", "columns keys fds form", "form"),
        "closures": listing(analysis.closures, "of closure is_superkey basis"),
        "keys": listing([{"columns": key} for key in analysis.keys], "columns"),
        "cover": listing(analysis.cover.fds, "lhs rhs"),
    }
