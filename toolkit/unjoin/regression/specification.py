"""What a user asks for, before it meets a database."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from unjoin.errors import UnjoinError
from unjoin.text import listed

MOST_ITERATIONS = 1_000_000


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

    def __post_init__(self) -> None:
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
    if asked not in (None, default, Method.GRADIENT_DESCENT):
        kind = "logistic" if specification.logistic else "linear"
        raise UnjoinError(f"{kind} regression has no method {asked}; it has {listed([default, 'gradient-descent'])}")
    if descent != Descent() and asked != Method.GRADIENT_DESCENT:
        raise UnjoinError("--learning-rate, --iterations and --no-scale steer descent; add --method gradient-descent")
    return Method.GIVEN if given else Method(asked or default)
