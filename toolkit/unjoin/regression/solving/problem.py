"""What every method of fitting is given, and what it finds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from unjoin.engines.analytics import Array
from unjoin.regression.reading.samples import Sample
from unjoin.regression.reading.streaming import Held
from unjoin.regression.results import NoFit, Term
from unjoin.regression.solving.absorbing import Absorption
from unjoin.text import listed


@dataclass(frozen=True)
class Problem:
    sample: Sample
    terms: Sequence[Term]
    target: str
    l2: float
    logistic: bool
    absorption: Absorption | None = None
    """The fixed effects that have been taken out of the sample."""
    sizes: Array | None = None
    """With those, each term's length as far as rounding goes."""

    def absorbing(self, names: Sequence[str]) -> "Problem":
        """With the fixed effects of the sample's first keys taken out, one for each name."""
        if not names:
            return self
        assert isinstance(self.sample, Held)
        absorption = Absorption(self.sample, names)
        return replace(self, sample=absorption.sample, absorption=absorption, sizes=absorption.sizes[:-1])

    @property
    def intercept(self) -> bool:
        return self.terms[0].feature is None

    @property
    def freedom(self) -> int:
        """The rows, less the coefficients."""
        return self.sample.rows - len(self.terms) - (self.absorption.rank if self.absorption else 0)

    @cached_property
    def penalty(self) -> Array:
        """Each coefficient's penalty. The intercept has none."""
        return np.array([self.l2 * (term.feature is not None) for term in self.terms])

    def penalised(self, coefficients: Array) -> float:
        """Twice what the penalty adds to the summed cost."""
        return float((self.penalty * coefficients) @ coefficients)

    def names(self, sizes: Array, share: float) -> str:
        """The features whose size is at least a share of the largest."""
        sizes = np.abs(sizes) * [term.feature is not None for term in self.terms]
        return listed([t.name for t, size in zip(self.terms, sizes, strict=True) if size >= share * sizes.max()], 8)

    def constant_target(self, value: float) -> NoFit:
        return NoFit(
            f"the target {self.target} is constant ({value:g} in every complete row), so there is nothing to "
            "explain; choose another target, or more rows"
        )


@dataclass(frozen=True)
class Solution:
    coefficients: Array
    loss: float
    """The weighted sum of squared errors, or of log losses."""
    centred: Array
    """The coefficients of the centred terms."""
    root: Array
    """Times its transpose, the inverse of the cost's curvature in those."""
    history: tuple[float, ...] = ()
