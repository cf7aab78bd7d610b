"""What a user asks for, before it meets a database."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from unjoin.documents import HIDDEN
from unjoin.errors import UnjoinError
from unjoin.text import listed

MOST_ITERATIONS = 1_000_000
MOST_FOLDS = 100
MOST_INTERVAL_TERMS = 100
"""The SQL of a prediction interval grows as the square of the terms."""
ERRORS = ("classical", "hc0", "hc1", "hc2", "hc3")

Product = tuple[str, ...]
"""The features that one term of a formula multiplies."""

_FORMULA = re.compile(r"""(?s)(?>`[^`]*`|'[^']*'|"[^"]*"|[^~])+(?<!!)~(?!\s*['*~])""")


def is_formula(text: str) -> bool:
    """Whether it has a `~` that is neither quoted nor one of SQL's operators."""
    return bool(_FORMULA.match(text))


class Method(StrEnum):
    NORMAL_EQUATION = "normal-equation"
    NEWTON = "newton"
    GRADIENT_DESCENT = "gradient-descent"
    GIVEN = "given"


@dataclass(frozen=True)
class Specification:
    source: str
    """A table, a view or a SELECT."""
    target: str
    features: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    weight: str | None = None
    by: tuple[str, ...] = ()
    logistic: bool = False
    intercept: bool = True
    l2: float = 0.0
    formula: str | None = None
    """If there is one, the target and the features are in its notation, and otherwise they are SQL."""
    interactions: tuple[Product, ...] = field(default=(), metadata=HIDDEN)
    """The formula's terms, main effects included."""
    references: tuple[tuple[str, str], ...] = field(default=(), metadata=HIDDEN)
    """Each feature whose reference level was chosen, with that level."""
    constants: tuple[tuple[str, tuple[float, ...]], ...] = field(default=(), metadata=HIDDEN)
    """What each call of poly, scale or center measured on the rows of the fit."""
    truths: tuple[str, ...] = field(default=(), metadata=HIDDEN)
    """The formula's categories whose levels are false and true, however a source stores them."""
    absorbed: tuple[Product, ...] = field(default=(), metadata=HIDDEN)
    errors: str = "classical"
    cluster: tuple[str, ...] = ()
    holdout: float | None = None
    folds: int | None = None
    seed: int = 0

    @property
    def products(self) -> tuple[Product, ...]:
        return self.interactions or tuple((feature,) for feature in self.features)

    @property
    def has_constant(self) -> bool:
        """Whether the model can shift every prediction alike."""
        return self.intercept or bool(self.absorbed)

    @property
    def is_validated(self) -> bool:
        return bool(self.holdout or self.folds)

    def __post_init__(self) -> None:
        if self.errors not in (*ERRORS, *["cluster"] * bool(self.cluster)):
            raise UnjoinError(f"there are no {self.errors} errors; choose from {listed(ERRORS)}, or give --cluster")
        if self.cluster and self.errors not in ("classical", "cluster"):
            raise UnjoinError("clustered errors are robust already; give --cluster or --errors, not both")
        if self.l2 and (self.cluster or self.errors != "classical"):
            raise UnjoinError("a penalised fit has no standard errors; leave out --l2, or --errors and --cluster")
        if self.holdout is not None and not 0 < self.holdout < 1:
            raise UnjoinError(f"cannot hold out {self.holdout} of the rows; give a share, such as 0.2")
        if self.folds is not None and not 2 <= self.folds <= MOST_FOLDS:
            raise UnjoinError(f"cannot make {self.folds} folds; give between 2 and {MOST_FOLDS}")
        if not 0 <= self.seed < 2**32:
            raise UnjoinError(f"the seed cannot be {self.seed}; give a whole number from 0 to {2**32 - 1:,}")
        if not 0 <= self.l2 < math.inf:
            raise UnjoinError(f"the penalty cannot be {self.l2}; give --l2 a number that is 0 or more")

    def group_name(self, group: tuple[str, ...]) -> str:
        return ", ".join(f"{name} = {value}" for name, value in zip(self.by, group, strict=True))


@dataclass(frozen=True)
class Descent:
    learning_rate: float | None = None
    """By default, the largest that is sure to lower the cost at every step."""
    iterations: int | None = None
    """By default, until the coefficients stop moving."""
    scale: bool = True

    def __post_init__(self) -> None:
        if self.learning_rate is not None and not 0 < self.learning_rate < math.inf:
            raise UnjoinError(f"the learning rate cannot be {self.learning_rate}; give a positive number")
        if self.iterations is not None and not 1 <= self.iterations <= MOST_ITERATIONS:
            raise UnjoinError(f"cannot run {self.iterations} iterations; give between 1 and {MOST_ITERATIONS:,}")


@dataclass(frozen=True)
class Procedure:
    method: Method
    descent: Descent
    confidence: float
    theta: Sequence[float] | None

    def __post_init__(self) -> None:
        if not 0 < self.confidence < 1:
            raise UnjoinError(f"the confidence cannot be {self.confidence}; give a share, such as 0.95")


def choose_method(specification: Specification, asked: str | None, descent: Descent, *, given: bool) -> Method:
    """The method that the options mean, unless they contradict each other."""
    default = Method.NEWTON if specification.logistic else Method.NORMAL_EQUATION
    if given and (asked or specification.by):
        raise UnjoinError("--theta gives one model, so nothing is fitted; leave out --method and --by")
    if given and (specification.is_validated or specification.errors != "classical"):
        raise UnjoinError(
            "--theta gives one model, so nothing is fitted; leave out --errors, --cluster, --holdout and --folds"
        )
    if specification.absorbed and (given or asked == Method.GRADIENT_DESCENT):
        raise UnjoinError("fixed effects are absorbed only by an exact fit; leave out --theta and --method")
    if asked not in (None, default, Method.GRADIENT_DESCENT):
        kind = "logistic" if specification.logistic else "linear"
        raise UnjoinError(f"{kind} regression has no method {asked}; it has {listed([default, 'gradient-descent'])}")
    if descent != Descent() and asked != Method.GRADIENT_DESCENT:
        raise UnjoinError("--learning-rate, --iterations and --no-scale steer descent; add --method gradient-descent")
    return Method.GIVEN if given else Method(asked or default)
