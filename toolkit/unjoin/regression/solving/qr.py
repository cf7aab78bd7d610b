"""The QR factorization of a design matrix that is only ever seen as sums, and what it says about collinearity.

One pass of centred sums and a Cholesky factor serve a well-conditioned design. Otherwise the columns are multiplied
by the inverse of a shifted factor and summed again, until they are nearly orthogonal (shifted Cholesky QR).
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from unjoin.engines.analytics import Array
from unjoin.regression.reading.samples import Batch
from unjoin.regression.results import NoFit
from unjoin.regression.solving.problem import Problem
from unjoin.text import counted, listed

_WELL_CONDITIONED = 1e-5
"""The least eigenvalue of the scaled sums that still leaves about 11 digits."""
_SHIFT = 1e-11
_ROUNDING = 1e-14
"""A column this near to a combination of others, for its size, differs from it only by rounding."""
_NEARLY_COLLINEAR = 1e3
_MOST_PASSES = 6
_LARGEST_SUM = 1e250
_ALIASED = 1e-10


class Collinear(NoFit):
    """A term is constant, or a combination of others."""


@dataclass(frozen=True)
class Factors:
    """With X the centred terms, X'WX + penalty = R'R."""

    centre: Array
    """What was taken from each term, and from the target."""
    sums: Array
    """The weighted sums of products of the centred terms and target."""
    weight: float
    triangle: Array
    well_conditioned: bool
    log_weight: float

    @cached_property
    def inverse(self) -> Array:
        return np.linalg.inv(self.triangle)

    @cached_property
    def uncentring(self) -> Array:
        """The matrix that turns coefficients of the centred terms into those of the terms themselves."""
        matrix = np.eye(len(self.triangle))
        matrix[0] -= self.centre[:-1]
        return matrix

    @cached_property
    def lengths(self) -> Array:
        """Each centred term's length."""
        return np.sqrt(np.diag(self.sums)[:-1])

    def solve(self, right: Array) -> Array:
        return self.inverse @ (self.inverse.T @ right)


def factor(problem: Problem) -> Factors:
    sample, centre = problem.sample, _centre(problem)
    sums, weight, log_weight = sample.products(centre)
    _require_squarable(problem, np.diag(sums), centre)
    if sample.rows < len(problem.terms) and not problem.l2:
        raise NoFit(
            f"too few rows: {counted(sample.rows, 'complete row')} cannot determine {len(problem.terms)} coefficients "
            f"({listed([term.name for term in problem.terms], 8)}); add rows, drop features, or give an --l2 penalty"
        )
    products, triangle = sums[:-1, :-1] + np.diag(problem.penalty), np.eye(len(problem.terms))
    sizes = _sizes(problem, sums, weight, centre)
    for passes in range(_MOST_PASSES):
        more, is_orthogonal = _cholesky(products)
        triangle = more @ triangle
        _require_full_rank(problem, triangle, np.diag(products) == 0, sizes, centre)
        if is_orthogonal:
            return Factors(centre, sums, weight, triangle, not passes, float(log_weight))
        inverse = np.linalg.inv(triangle)
        [products] = sample.sums(partial(_rotated_products, centre=centre[:-1], inverse=inverse))
        products = products + inverse.T @ (problem.penalty[:, None] * inverse)
    raise _collinear(problem, triangle, int(np.argmin(np.abs(np.diag(triangle)) / sizes)), sizes, centre)


def _require_squarable(problem: Problem, squares: Array, centre: Array) -> None:
    """Refuse a term whose squares would overflow or vanish. One that is constant is for others to name."""
    names = np.array([*(term.name for term in problem.terms), problem.target])
    for name in names[~(squares < _LARGEST_SUM)]:
        raise NoFit(f"{name} is too large to square; divide it down")
    if (is_tiny := squares < 1 / _LARGEST_SUM).any():
        [spreads] = problem.sample.sums(lambda batch: [batch.total(np.abs(batch.xy - centre[:, None]))])
        for name in names[is_tiny & (spreads > 0)]:
            raise NoFit(f"{name} is too small to square; multiply it up")


def _sizes(problem: Problem, sums: Array, weight: float, centre: Array) -> Array:
    if problem.sizes is not None and not problem.l2:
        return problem.sizes
    return np.asarray(np.sqrt(np.diag(sums)[:-1] + weight * centre[:-1] ** 2 * (not problem.l2)))


def aliased(problem: Problem) -> list[int]:
    """The terms that the earlier ones span, such as a combination of levels that no row has."""
    centre = _centre(problem)
    sums, weight, _ = problem.sample.products(centre)
    least = np.maximum(_ALIASED * np.diag(sums)[:-1], (_ROUNDING * _sizes(problem, sums, weight, centre)) ** 2)
    triangle, found = np.zeros((len(least), len(least))), []
    for index in range(len(least)):
        rest = sums[index, index:-1] - triangle[:index, index] @ triangle[:index, index:]
        if rest[0] > least[index]:
            triangle[index, index:] = rest / np.sqrt(rest[0])
        else:
            found.append(index)
    return found


def _centre(problem: Problem) -> Array:
    centre = problem.sample.centre() if problem.intercept else np.zeros(len(problem.terms) + 1)
    centre[0] = 0
    return centre


def _rotated_products(batch: Batch, centre: Array, inverse: Array) -> list[Any]:
    return [batch.products(inverse.T @ (batch.x - centre[:, None]))]


def _cholesky(products: Array) -> tuple[Array, bool]:
    """An upper factor, shifted if it has to be, and whether it did without."""
    lengths = np.sqrt(np.diag(products))
    lengths[lengths == 0] = 1
    scaled = products / np.outer(lengths, lengths)
    is_sound = bool(np.linalg.eigvalsh(scaled)[0] > _WELL_CONDITIONED)
    shift = 0 if is_sound else _SHIFT * len(scaled)
    return np.linalg.cholesky(scaled + shift * np.eye(len(scaled))).T * lengths, is_sound


def _require_full_rank(problem: Problem, triangle: Array, vanished: Any, sizes: Array, centre: Array) -> None:
    """Refuse a term whose distance from the earlier ones is within the rounding of the terms that make it up."""
    noise = _ROUNDING * np.linalg.norm(np.linalg.inv(triangle) * sizes[:, None], axis=0)
    if len(dependent := np.flatnonzero(vanished | (noise >= 1))):
        raise _collinear(problem, triangle, int(dependent[0]), sizes, centre)


def _collinear(problem: Problem, triangle: Array, index: int, sizes: Array, centre: Array) -> NoFit:
    name = problem.terms[index].name
    earlier = triangle[:index, :index]
    shares = np.abs(np.linalg.solve(earlier, triangle[:index, index])) * np.linalg.norm(earlier, axis=0)
    least = max(1e-6 * shares.max(initial=0), 10 * _ROUNDING * sizes[index])
    involved = (term.feature for term, share in zip(problem.terms, shares, strict=False) if share > least)
    others = [feature for feature in dict.fromkeys(involved) if feature not in (None, problem.terms[index].feature)]
    if problem.absorption:
        others.append(f"the fixed effects of {listed(problem.absorption.names)}")
        return Collinear(
            f"{name} is collinear with {listed(others, 8)}, so it has no effect of its own; "
            "leave it out, or absorb fewer"
        )
    if not others:
        return Collinear(f"{name} is constant ({centre[index]:g}), so it has no effect to measure; leave it out")
    return Collinear(
        f"{name} is collinear with {listed(others, 8)}, so their effects cannot be told apart; "
        "leave one of them out, or give a penalty with --l2"
    )


def collinearity_notes(problem: Problem, factors: Factors) -> tuple[str, ...]:
    """Name the terms whose standard errors the others inflate a thousandfold."""
    inflation = np.linalg.norm(factors.inverse, axis=1) * np.linalg.norm(factors.triangle[problem.intercept :], axis=0)
    if problem.l2 or inflation.max() < _NEARLY_COLLINEAR:
        return ()
    names = problem.names(np.minimum(inflation, _NEARLY_COLLINEAR), 0.1)
    return (f"Nearly collinear: {names}. A small change in the data would move these coefficients far.",)
