"""A fitted model on other rows."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from sqlglot import exp

from unjoin import sql
from unjoin.engines import Engine
from unjoin.engines.analytics import double, real
from unjoin.errors import UnjoinError
from unjoin.regression.inference.quality import measure
from unjoin.regression.reading.reader import Reader
from unjoin.regression.reading.samples import arithmetic
from unjoin.regression.results import Evaluation, Model, Predictions
from unjoin.regression.scoring import model_sql
from unjoin.regression.specification import Method
from unjoin.regression.terms.binding import rebind
from unjoin.regression.terms.coding import Value
from unjoin.regression.terms.design import ModelDesign
from unjoin.regression.terms.sources import ModelSource, find_source, query_source
from unjoin.regression.terms.variables import TRUTHS
from unjoin.schema import Column, Kind
from unjoin.text import listed, resolve


def design_on(engine: Engine, model: Model, table: str | None, *, labelled: bool) -> ModelDesign:
    """The model's variables in another source or, given none, in its own."""
    source = find_source(engine, model.specification.source if table is None else table)
    return _bound(model, source, labelled=labelled)


def _bound(model: Model, source: ModelSource, *, labelled: bool) -> ModelDesign:
    design = rebind(model.specification, source, labelled=labelled)
    return model_sql.with_effects(design, model.fits, model.name if model.in_tables else None)


def predict_table(engine: Engine, model: Model, table: str | None, limit: int | None) -> Predictions:
    return _predict(design_on(engine, model, table, labelled=False), model, limit)


def predict_values(engine: Engine, model: Model, values: Mapping[str, object]) -> Predictions:
    design = _bound(model, _typed_row(engine, model, values), labelled=False)
    predictions = _predict(design, model, None)
    if predictions.rows[0][predictions.added[0]] is None:
        raise _unpredictable(design, model)
    return predictions


def _predict(design: ModelDesign, model: Model, limit: int | None) -> Predictions:
    design.require_valid()
    query = model_sql.predictions(design, model.fits, portable=True)
    with design.engine.analytics.repeatable(query):
        found = design.engine.query(query if limit is None else query.limit(limit + 1))
    names, table = query.named_selects, design.source.table
    rows = tuple(dict(zip(names, row, strict=True)) for row in found[:limit])
    key = table.keys[0] if table.keys else names[:1]
    added = tuple(names[len(design.source.columns) :])
    essentials = (*key, *(column.name for column in design.inputs), *added)
    remark = model_sql.why_no_intervals(model.specification, model.fits, has_weight=bool(design.weight))
    remark = None if model.method is Method.GIVEN else remark
    return Predictions(rows, len(rows) == len(found), tuple(dict.fromkeys(essentials)), added, remark)


def _typed_row(engine: Engine, model: Model, values: Mapping[str, object]) -> ModelSource:
    needed, weight = [column.name for column in model.inputs], model.specification.weight
    columns = {weight: Column(weight, "", Kind.FLOAT)} if weight else {}  # only the interval needs it
    columns |= {column.name: column for column in model.inputs}
    given = {_input(name, list(columns)): value for name, value in values.items()}
    if missing := [name for name in needed if given.get(name) is None]:
        raise UnjoinError(f"the model also needs {listed(missing, 12)}; add --value {missing[0]}=...")
    cells = (
        sql.aliased(_typed(engine, columns[name], str(given[name])), name) for name in dict.fromkeys([*needed, *given])
    )
    return query_source(engine, sql.select(*cells))


def _input(name: str, inputs: Sequence[str]) -> str:
    """`segment` will do for `customers.segment`, unless another input has that name too."""
    endings = [each for each in inputs if f".{each}".casefold().endswith(f".{name}".casefold())]
    return endings[0] if len(endings) == 1 else resolve(name, inputs, "input", "the model")


def _typed(engine: Engine, column: Column, text: str) -> exp.Expr:
    if column.kind is Kind.TEXT:
        return sql.as_text(sql.literal(text))
    if column.kind is Kind.BOOLEAN:
        if (truth := TRUTHS.get(text.lower())) is None:
            raise UnjoinError(f"{column.name} is '{text}', which is not a truth value; write true or false")
        return exp.Boolean(this=bool(truth))
    if not column.kind.numeric:
        return engine.analytics.typed(column, text)
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise UnjoinError(f"{column.name} is '{text}', which is not a number; write it like 1250 or 0.5")
    if column.kind is not Kind.FLOAT and number.is_integer():
        return sql.literal(int(text) if text.isdecimal() else int(number))
    return double(real(number))


def _unpredictable(design: ModelDesign, model: Model) -> UnjoinError:
    variables = (*design.by, *design.features, *design.absorbed)
    [row] = design.engine.query(design.source.select(*(variable.value for variable in variables)))
    group = tuple(row[: len(design.by)])
    fit = next((fit for fit in model.fits if fit.group == group), None)
    for skipped in model.skipped:
        if skipped.group == group:
            return UnjoinError(f"the group {'/'.join(group)} was not fitted: {skipped.reason}")
    if fit is None:
        known = listed(["/".join(fit.group) for fit in model.fits], 8)
        return UnjoinError(f"the model has no group {'/'.join(map(str, group))}; choose from {known}")
    for variable, value in zip(variables, row, strict=True):
        if (levels := fit.levels.get(variable.name) or fit.effects.get(variable.name)) and value not in levels:
            known = listed(levels, 8)
            return UnjoinError(f"the model has never seen {variable.name}={value}; choose from {known}")
    missing = [variable.name for variable, value in zip(variables, row, strict=True) if value is None]
    return UnjoinError(f"{listed(missing) or 'the prediction'} is undefined for these values; give others")


def evaluate(engine: Engine, model: Model, table: str | None) -> Evaluation:
    """Measure the predictions against the target, all groups together."""
    design = design_on(engine, model, table, labelled=True)
    specification = model.specification
    reader = Reader(design, [model_sql.score(design, model.fits)], intercept=False)
    with arithmetic(), reader.whole([(Value(0),)]) as sample:
        if not sample.rows:
            raise UnjoinError(f"no row of {design.source.table.name} has both a prediction and a target; name another")
        loss, weight, quality = measure(
            sample, np.ones(1), logistic=specification.logistic, centred=specification.has_constant
        )
    left_out = engine.scalar(design.source.select(sql.count())) - sample.rows
    return Evaluation(
        str(design.source.table.name), sample.rows, left_out, loss / weight, quality, specification.weight
    )
