"""The columns of the design matrix: which groups there are, and which dummies each needs."""

from collections.abc import Sequence

from sqlglot import exp

from unjoin.engines import sql
from unjoin.engines.analytics import double, real, when
from unjoin.errors import UnjoinError
from unjoin.regression.design import MOST_TERMS, ROW, Design
from unjoin.regression.results import Levels, Term
from unjoin.text import fresh, listed

MOST_GROUPS = 50_000


def find_levels(design: Design) -> dict[str, Levels]:
    """The levels among the complete rows of each group, by the group's label. Without groups, the label is empty."""
    found: dict[str, dict[str, list[str]]] = {"": {}}
    group = {"label": design.group} if design.by else {}
    if design.by:
        found = {label: {} for (label,) in _distinct(design, MOST_GROUPS, **group)}
        if len(found) > MOST_GROUPS:
            names = listed(design.specification.by)
            raise UnjoinError(f"{names} makes more than {MOST_GROUPS:,} groups; choose a coarser --by")
    for feature in design.features:
        if not feature.categorical:
            continue
        if len(pairs := _distinct(design, MOST_TERMS, level=feature.value)) > MOST_TERMS:
            raise UnjoinError(
                f"{feature.name} has more than {MOST_TERMS:,} values, too many to dummy-code; "
                "leave it out by naming the features with --feature, or merge its values"
            )
        if design.by:
            pairs = _distinct(design, MOST_TERMS * MOST_GROUPS, **group, level=feature.value)
        for *label, level in pairs:
            found["".join(label)].setdefault(feature.name, []).append(level)
    return {
        label: {name: tuple(sorted(values, key=natural_order)) for name, values in found[label].items()}
        for label in sorted(found, key=natural_order)
    }


def _distinct(design: Design, most: int, **values: exp.Expr) -> list[tuple[str, ...]]:
    query = design.complete(**values).select(*(sql.column(name, ROW) for name in values), copy=False)
    found = design.engine.query(query.distinct(copy=False).limit(most + 1, copy=False))
    for text in (text for row in found for text in row if not text.isprintable()):
        if any(char == "\0" or "\ud800" <= char <= "\udfff" for char in text):
            raise UnjoinError(f"the category '{text}' is not valid text; clean it, or use hex() of its column")
    return found


def natural_order(label: str) -> tuple[bool, float, str]:
    """Numbers by size, then text."""
    is_number = label.removeprefix("-").replace(".", "", 1).isdecimal()
    return not is_number, float(label) if is_number else 0.0, label


def terms_of(design: Design, levels: Levels) -> tuple[Term, ...]:
    """The intercept, then the features in order. A first level has no dummy, unless it stands in for the intercept."""
    spanned = design.specification.intercept
    names = design.specification.features
    terms = [Term(fresh("intercept", names))] if spanned else []
    for feature in design.features:
        if not feature.categorical:
            terms.append(Term(feature.name, feature.name))
        else:
            coded = levels.get(feature.name, ())[int(spanned) :]
            terms += [Term(f"{feature.name}[{level}]", feature.name, level) for level in coded]
            spanned = True
    if len(terms) > MOST_TERMS:
        widest = max(levels, key=lambda name: len(levels[name]))
        raise UnjoinError(f"the model has {len(terms):,} terms and at most {MOST_TERMS:,} fit; leave out {widest}")
    return tuple(terms)


def term_values(design: Design, terms: Sequence[Term]) -> list[exp.Expr]:
    """Each term but the intercept, as a double that is NULL where its feature is."""
    values = {feature.name: feature.value for feature in design.features}
    return [
        values[term.feature] if term.level is None else _dummy(values[term.feature], term.level)
        for term in terms
        if term.feature is not None
    ]


def _dummy(label: exp.Expr, level: str) -> exp.Expr:
    return double(when(label.eq(sql.literal(level)), real(1), when(sql.is_null(label).not_(), real(0))))
