"""The columns of the design matrix: which groups there are, and which dummies each needs."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from sqlglot import exp

from unjoin import sql
from unjoin.engines.analytics import case, double, real
from unjoin.errors import UnjoinError
from unjoin.regression.results import Estimate, Fit, Levels, Term
from unjoin.regression.terms.design import MOST_TERMS, Design
from unjoin.regression.terms.rows import cell
from unjoin.text import counted, fresh, listed

MOST_GROUPS = 50_000

_FAN = 32


class Line(NamedTuple):
    """A line of the design matrix: the value at some place or, given a code, whether the value is that code."""

    place: int
    code: int | None = None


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
        label: {name: tuple(sorted(values, key=_natural_order)) for name, values in found[label].items()}
        for label in sorted(found, key=_natural_order)
    }


def _distinct(design: Design, most: int, **values: exp.Expr) -> list[tuple[str, ...]]:
    query = design.complete(**values).select(*map(cell, values), copy=False)
    found = design.engine.query(query.distinct(copy=False).limit(most + 1, copy=False))
    for text in (text for row in found for text in row if not text.isprintable()):
        if any(char == "\0" or "\ud800" <= char <= "\udfff" for char in text):
            raise UnjoinError(f"the category '{text}' is not valid text; clean it, or use hex() of its column")
    return found


def _natural_order(label: str) -> tuple[bool, float, str]:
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


def given_fit(terms: Sequence[Term], theta: Sequence[float], levels: Levels) -> Fit:
    if len(theta) != len(terms):
        raise UnjoinError(
            f"--theta has {counted(len(theta), 'value')} but the model has {counted(len(terms), 'term')}; "
            f"give one each for {listed([term.name for term in terms], 12)}"
        )
    if not all(map(math.isfinite, theta)):
        raise UnjoinError("--theta has a value that is not finite; give ordinary numbers")
    return Fit(tuple(map(Estimate, terms, map(float, theta))), 0, None, levels=levels)


class Coding:
    """Each feature leaves the engine as one double: a categorical one as the number of its level."""

    def __init__(self, design: Design, levels: Iterable[Levels]) -> None:
        self._places = {feature.name: place for place, feature in enumerate(design.features)}
        self._codes: dict[str, dict[str, int]] = {f.name: {} for f in design.features if f.categorical}
        for name, found in (item for group in levels for item in group.items()):
            for level in found:
                self._codes[name].setdefault(level, len(self._codes[name]))
        self.values = [
            double(looked_up(f.value, {level: real(code) for level, code in self._codes[f.name].items()}))
            if f.categorical
            else f.value
            for f in design.features
        ]

    def lines(self, terms: Sequence[Term]) -> list[Line]:
        """How to make each term but the intercept."""
        return [
            Line(self._places[term.feature], None if term.level is None else self._codes[term.feature][term.level])
            for term in terms
            if term.feature is not None
        ]


def looked_up(label: exp.Expr, values: Mapping[str, exp.Expr]) -> exp.Expr:
    """A CASE. A long one is a search tree, if its labels sort alike in every encoding."""
    keys = sorted(values)
    if len(keys) <= _FAN or not all(map(str.isascii, keys)):
        return case(((sql.literal(key), values[key]) for key in keys), of=label) if keys else exp.Null()
    size = -(-len(keys) // _FAN) if len(keys) > _FAN**2 else _FAN
    runs = [keys[i : i + size] for i in range(0, len(keys), size)]
    return case((label <= sql.literal(run[-1]), looked_up(label, {key: values[key] for key in run})) for run in runs)
