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
_FEW_LINES, _SHORT_PIECE = 20, 2048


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
    sample = problem.sample
    centre = sample.centre() if problem.intercept else np.zeros(len(problem.terms) + 1)
    centre[0] = 0
    sums, weight = sample.sums(lambda batch: (_products(batch, batch.xy - centre[:, None]), batch.weight))
    _require_squarable(problem, np.diag(sums), centre)
    if sample.rows < len(problem.terms) and not problem.l2:
        raise NoFit(
            f"too few rows: {counted(sample.rows, 'complete row')} cannot determine {len(problem.terms)} coefficients "
            f"({listed([term.name for term in problem.terms], 8)}); add rows, drop features, or give an --l2 penalty"
        )
    products, triangle = sums[:-1, :-1] + np.diag(problem.penalty), np.eye(len(problem.terms))
    sizes = np.sqrt(np.diag(sums)[:-1] + weight * centre[:-1] ** 2 * (not problem.l2))
    for passes in range(_MOST_PASSES):
        more, is_orthogonal = _cholesky(products)
        triangle = more @ triangle
        _require_full_rank(problem, triangle, np.diag(products) == 0, sizes, centre)
        if is_orthogonal:
            return Factors(centre, sums, weight, triangle, well_conditioned=not passes)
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


def _products(batch: Batch, lines: Array) -> Any:
    """Each line times each, weighted. BLAS does a few lines twice as fast in short, unshared pieces."""
    weighed = batch.weigh(lines)
    if len(lines) > _FEW_LINES:
        return weighed @ lines.T
    pieces = (slice(start, start + _SHORT_PIECE) for start in range(0, lines.shape[1], _SHORT_PIECE))
    return sum(weighed[:, piece].copy() @ lines[:, piece].T for piece in pieces)


def _rotated_products(batch: Batch, centre: Array, inverse: Array) -> list[Any]:
    return [_products(batch, inverse.T @ (batch.x - centre[:, None]))]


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
    if not others:
        return NoFit(f"{name} is constant ({centre[index]:g}), so it has no effect to measure; leave it out")
    return NoFit(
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
