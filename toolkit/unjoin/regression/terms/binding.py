"""Find a specification's variables in a source."""

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from unjoin.engines import Engine
from unjoin.errors import UnjoinError
from unjoin.regression.specification import Specification
from unjoin.regression.terms import variables
from unjoin.regression.terms.design import MOST_TERMS, Design, Variable
from unjoin.regression.terms.sources import Source, find_source
from unjoin.text import listed


def bind(engine: Engine, specification: Specification) -> Design:
    """Find each variable in the source, and decide which features are dummy-coded."""
    source = find_source(engine, specification.source)
    target, weight = variables.target(source, specification), variables.weight(source, specification)
    by = tuple(variables.category(source, variables.read(source, text)) for text in specification.by)
    marked = {e.name: e for e in (variables.read(source, text) for text in specification.categorical)}
    texts = specification.features or _other_columns(source, [target, *by, *filter(None, [weight])])
    chosen = [variables.read(source, text) for text in texts]
    names = [expression.name for expression in chosen]
    chosen += [expression for name, expression in marked.items() if name not in names]
    _require_sensible([expression.name for expression in chosen], target.name, specification)
    features = tuple((variables.category if e.name in marked else variables.feature)(source, e) for e in chosen)
    resolved = replace(
        specification,
        source=str(source.table.name) if isinstance(source.relation, exp.Table) else specification.source,
        target=target.name,
        features=tuple(feature.name for feature in features),
        categorical=tuple(feature.name for feature in features if feature.categorical),
        weight=weight.name if weight else None,
        by=tuple(variable.name for variable in by),
    )
    return Design(resolved, source, features, by, target, weight)


def rebind(specification: Specification, source: Source, *, labelled: bool) -> Design:
    """Find a fitted model's variables in another source: its target and weight too, if `labelled`."""
    features = tuple(
        (variables.category if text in specification.categorical else variables.numeric)(
            source, variables.read(source, text)
        )
        for text in specification.features
    )
    by = tuple(variables.category(source, variables.read(source, text)) for text in specification.by)
    target = variables.target(source, specification) if labelled else None
    weight = variables.weight(source, specification) if labelled else None
    return Design(specification, source, features, by, target, weight)


def _other_columns(source: Source, taken: Sequence[Variable]) -> list[str]:
    """Every column that has no other part, less those that only identify a row."""
    used = {column.name for variable in taken for column in variable.expression.inputs}
    others, identifiers = [name for name in source.table.column_names if name not in used], source.identifiers()
    return [name for name in others if name not in identifiers] or others


def _require_sensible(features: list[str], target: str, specification: Specification) -> None:
    if target in features:
        raise UnjoinError(f"{target} is both the target and a feature; leave it out of the features")
    if len(features) >= MOST_TERMS:
        raise UnjoinError(f"{len(features):,} features are too many; name fewer than {MOST_TERMS:,} with --feature")
    if repeated := sorted({name for name in features if features.count(name) > 1}):
        raise UnjoinError(f"{listed(repeated)} is given twice, so it is collinear with itself; give each feature once")
    if not features and not specification.intercept:
        raise UnjoinError("the model has neither a feature nor an intercept; add a --feature")
