"""Find a specification's variables in a source."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, product

from sqlglot import exp

from unjoin.engines import Engine
from unjoin.errors import UnjoinError
from unjoin.regression.specification import Specification, is_formula
from unjoin.regression.terms import variables
from unjoin.regression.terms.design import MOST_TERMS, ModelDesign, Variable
from unjoin.regression.terms.expressions import Expression, column_expression, require_exact_division, surprises
from unjoin.regression.terms.formulas import parse_formula, require_backticks
from unjoin.regression.terms.functions import Constants, read_factor, read_variable
from unjoin.regression.terms.sources import ModelSource, find_source
from unjoin.schema import Kind
from unjoin.text import listed


def bind(engine: Engine, specification: Specification) -> ModelDesign:
    """Find each variable in the source, and decide which features are dummy-coded. The target may be a formula."""
    source = find_source(engine, specification.source or _home(engine, specification.target))
    weight = variables.weight(source, specification)
    by = tuple(variables.category(source, variables.read(source, text)) for text in specification.by)
    clusters = _clusters(source, specification.cluster)
    specification = replace(
        specification,
        source=str(source.table.name) if isinstance(source.relation, exp.Table) else specification.source,
        weight=weight.name if weight else None,
        by=tuple(variable.name for variable in by),
        cluster=tuple(variable.name for variable in clusters),
        errors="cluster" if clusters else specification.errors,
    )
    design = ModelDesign(specification, source, (), by, None, weight, clusters=clusters)
    has_formula = is_formula(specification.target) and specification.target not in source.table.column_names
    try:
        design = (_with_formula if has_formula else _with_features)(design)
    except UnjoinError:
        if has_formula:
            require_backticks(specification.target, source.table.column_names)
        raise
    names = tuple(feature.name for feature in design.features)
    assert design.target
    _require_sensible(names, design.target.name, design.specification)
    written = [v.expression for v in (weight, *([] if has_formula else [design.target, *design.features])) if v]
    for expression in written:
        require_exact_division(source, expression)
    categorical = tuple(feature.name for feature in design.features if feature.categorical)
    return replace(
        design,
        specification=replace(design.specification, target=design.target.name, features=names, categorical=categorical),
        notes=design.notes + tuple(note for expression in written for note in surprises(source, expression)),
    )


def _with_features(design: ModelDesign) -> ModelDesign:
    source, specification = design.source, design.specification
    target = variables.target(source, variables.read(source, specification.target), specification)
    marked = {e.name: e for e in (variables.read(source, text) for text in specification.categorical)}
    chosen = [
        variables.read(source, text) for text in specification.features or _other_columns(design, target.expression)
    ]
    names = [expression.name for expression in chosen]
    chosen += [expression for name, expression in marked.items() if name not in names]
    _require_few(len(chosen))
    features = tuple(
        variables.category(source, e) if e.name in marked else variables.feature(source, e, in_formula=False)
        for e in chosen
    )
    return replace(design, target=target, features=features)


def _with_formula(design: ModelDesign) -> ModelDesign:
    source, specification = design.source, replace(design.specification, formula=design.specification.target)
    if specification.features or specification.categorical:
        raise UnjoinError("a formula names the features itself; leave out --feature and --categorical")
    constants: Constants = {}

    def read(text: str) -> Expression:
        return read_variable(source, text, constants)

    def category(text: str) -> Variable:
        expression = read(text)
        return (variables.truth_category if expression.is_truth else variables.category)(source, expression)

    def absorbed(text: str) -> Variable:
        return category(read_factor(source, text).texts[0])

    formula = parse_formula(specification.target, lambda target: _other_columns(design, read(target)))
    _require_few(len(formula.terms))
    factors = {text: read_factor(source, text) for term in formula.terms for text in term}
    numbers = {factor.texts[0].casefold() for factor in factors.values() if not factor.is_category}
    features: dict[str, Variable] = {}
    names: dict[str, list[str]] = {}
    references: dict[str, str] = {}
    for text, factor in factors.items():
        for each in factor.texts:
            if not factor.is_category:
                found = read(each)
                feature = category(each) if found.is_truth else variables.feature(source, found, in_formula=True)
            else:  # it keeps its C() only beside the same column as a number
                is_both = each.casefold() in numbers and (own := read(each).column) and own.kind.numeric
                feature = category(f"C({variables.in_backticks(each)})" if is_both else each)
            features[feature.name] = feature
            names.setdefault(text, []).append(feature.name)
            references |= {} if factor.reference is None else {feature.name: factor.reference}
    products = (tuple(dict.fromkeys(each)) for term in formula.terms for each in product(*map(names.__getitem__, term)))
    effects = [[*map(absorbed, term)] for term in formula.absorbed]
    target = variables.target(source, read(formula.target), specification)
    specification = replace(
        specification,
        intercept=specification.intercept and formula.intercept and not effects,
        interactions=tuple({frozenset(each): each for each in products}.values()),
        references=tuple(references.items()),
        constants=tuple(constants.items()),
        truths=tuple(v.name for v in chain(features.values(), *effects) if v.kind is Kind.BOOLEAN),
        absorbed=tuple(tuple(variable.name for variable in effect) for effect in effects),
    )
    return replace(
        design,
        specification=specification,
        target=target,
        features=tuple(features.values()),
        absorbed=tuple(variables.combination(source, effect) for effect in effects),
        notes=("log is the natural logarithm.",) * bool(re.search(r"\blog\s*\(", specification.formula or "")),
    )


def rebind(specification: Specification, source: ModelSource, *, labelled: bool) -> ModelDesign:
    """Find a fitted model's variables in another source: its target and weight too, if `labelled`."""

    def read(text: str) -> Expression:
        """Under the name that the model knows, however this source spells it."""
        constants = dict(specification.constants)
        found = read_variable(source, text, constants) if specification.formula else variables.read(source, text)
        return replace(found, name=text)

    def category(text: str) -> Variable:
        return (variables.truth_category if text in specification.truths else variables.category)(source, read(text))

    features = tuple(
        category(text) if text in specification.categorical else variables.numeric(source, read(text))
        for text in specification.features
    )
    absorbed = tuple(variables.combination(source, [*map(category, effect)]) for effect in specification.absorbed)
    by = tuple(variables.category(source, variables.read(source, text)) for text in specification.by)
    target = variables.target(source, read(specification.target), specification) if labelled else None
    weight = None
    with suppress(*[] if labelled else [UnjoinError]):  # a prediction does without, and loses only its interval
        weight = variables.weight(source, specification)
    return ModelDesign(specification, source, features, by, target, weight, absorbed)


def _home(engine: Engine, formula: str) -> str:
    """The table that a formula is about: the one with its target or, of several, the one with most of its columns.

    A formula that names other tables or foreign keys is about a table, whose keys it follows, and not about a view.
    """
    left, _, right = formula.partition("~")
    target, others = (
        {name.replace("`", "").casefold() for name in re.findall(r"(?:`[^`]*`|[\w.])+", side)} for side in (left, right)
    )
    names = {table.name.name.casefold() for table in engine.catalog.select()}
    names |= {name.casefold() for table in engine.catalog.tables for key in table.foreign_keys for name in key.columns}
    ranks, follows_keys = {}, any(name.partition(".")[0] in names for name in others if "." in name)
    for table in engine.catalog.tables:
        own = {spelling.casefold() for name in table.column_names for spelling in (name, f"{table.name.name}.{name}")}
        if not table.internal and own & target:
            ranks[engine.catalog.spelling(table.name)] = (
                follows_keys and table.type == "table",
                len(own & others),
                table.type == "table",
                -table.name.name.endswith("_predictions"),
            )
    if not ranks:
        require_backticks(left, [name for table in engine.catalog.select() for name in table.column_names])
    best = [name for name, rank in ranks.items() if rank == max(ranks.values())]
    best = best or [engine.catalog.spelling(table.name) for table in engine.catalog.select()]
    if len(best) != 1:
        choices = listed(best, 8, last="or") or "one"
        raise UnjoinError(f"cannot tell which table has {left.strip()}; before the formula, name {choices}")
    return best[0]


def _clusters(source: ModelSource, texts: Iterable[str]) -> tuple[Variable, ...]:
    """`firm, year` and `firm + year` are two ways. A SQL expression would make one of their sum."""
    ways = [way.strip() for text in texts for way in ([text] if source.find(text) else re.split("[,+]", text))]
    columns = dict.fromkeys(source.column(way if source.find(way) else way.replace("`", "")) for way in ways)
    if len(columns) > 2:
        raise UnjoinError(f"errors are clustered one way or two, not {len(columns)}; leave out a --cluster")
    return tuple(variables.category(source, column_expression(column)) for column in columns)


def _other_columns(design: ModelDesign, target: Expression) -> list[str]:
    """Every column that has no other part, less those that only identify a row."""
    used = {
        column.name
        for expression in (target, *(v.expression for v in design.variables))
        for column in expression.inputs
    }
    others = [name for name in design.source.table.column_names if name not in used]
    identifiers = design.source.identifiers()
    return [name for name in others if name not in identifiers] or others


def _require_few(count: int) -> None:
    if count >= MOST_TERMS:
        raise UnjoinError(f"{count:,} features are too many; name fewer than {MOST_TERMS:,}")


def _require_sensible(features: Sequence[str], target: str, specification: Specification) -> None:
    if target in features:
        raise UnjoinError(f"{target} is both the target and a feature; leave it out of the features")
    if repeated := sorted({name for name in features if features.count(name) > 1}):
        raise UnjoinError(f"{listed(repeated)} is given twice, so it is collinear with itself; give each feature once")
    if not features and specification.absorbed:
        raise UnjoinError("fixed effects alone leave no coefficient to estimate; add a feature before the |")
    if not features and not specification.intercept:
        raise UnjoinError("the model has neither a feature nor an intercept; add a feature")
