"""What regression returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from unjoin.documents import HIDDEN, fields
from unjoin.errors import UnjoinError
from unjoin.regression.specification import Method, Specification
from unjoin.results import Result
from unjoin.schema import Column

Levels = Mapping[str, tuple[str, ...]]
"""The values of each dummy-coded feature, its reference level first."""


class NoFit(UnjoinError):
    """These rows have no honest answer: they are too few, collinear, separated or constant."""


class TermPart(NamedTuple):
    """A feature's value or, given a level, whether it has that level."""

    feature: str
    level: str | None = None

    def __str__(self) -> str:
        return self.feature if self.level is None else f"{self.feature}[{self.level}]"


@dataclass(frozen=True)
class Term:
    """One column of the design matrix: the product of its parts. The intercept has none."""

    name: str
    parts: tuple[TermPart, ...] = ()

    @property
    def feature(self) -> str | None:
        return ":".join(part.feature for part in self.parts) if self.parts else None

    @property
    def level(self) -> str | None:
        levels = [part.level for part in self.parts if part.level is not None]
        return ":".join(levels) if levels else None


@dataclass(frozen=True)
class Estimate:
    """A coefficient. It has a standard error only at the minimum of an unpenalised cost."""

    term: Term = field(metadata=HIDDEN)
    coefficient: float
    standard_error: float | None = None
    statistic: float | None = None
    """t for a linear model, z for a logistic one."""
    p_value: float | None = None
    lower: float | None = None
    upper: float | None = None
    odds_ratio: float | None = None

    def to_document(self) -> dict[str, Any]:
        return {"term": self.term.name, **fields(self)}


@dataclass(frozen=True)
class LinearQuality:
    rmse: float
    r_squared: float | None
    adjusted_r_squared: float | None = None
    residual_standard_error: float | None = None
    f_statistic: float | None = None
    f_p_value: float | None = None
    within_r_squared: float | None = None
    """Of the variation that the fixed effects leave."""
    log_likelihood: float | None = None
    aic: float | None = None
    bic: float | None = None


@dataclass(frozen=True)
class Confusion:
    """Counts of rows or, in a weighted model, sums of weights."""

    true_negative: float
    false_positive: float
    false_negative: float
    true_positive: float


@dataclass(frozen=True)
class LogisticQuality:
    log_likelihood: float
    accuracy: float
    confusion: Confusion
    auc: float | None
    auc_margin: float = 0.0
    """The most by which `auc` can be off. Only very many rows are ranked approximately."""
    aic: float | None = None
    bic: float | None = None


Quality = LinearQuality | LogisticQuality


@dataclass(frozen=True)
class Holdout:
    """How well a fit predicts rows that it did not see."""

    rows: int
    rows_left_out: int
    """Those with a level of a fixed effect that the fit did not see."""
    cost: float
    quality: Quality


@dataclass(frozen=True)
class PredictionSpread:
    """A new row with terms x and weight w is within reach * deviation * sqrt(1 / w + |root x|²) of its prediction."""

    reach: float
    deviation: float
    root: tuple[tuple[float, ...], ...]
    """An upper triangle, each row from its diagonal."""


@dataclass(frozen=True)
class Fit:
    """The coefficients for one group, or for all the rows."""

    estimates: tuple[Estimate, ...]
    rows: int
    cost: float | None
    """J, the penalty included. None for given coefficients with no row to try them on."""
    quality: Quality | None = None
    history: tuple[float, ...] = ()
    """The cost at the start and after each step of an iterative method."""
    converged: bool = True
    learning_rate: float | None = None
    notes: tuple[str, ...] = ()
    group: tuple[str, ...] = ()
    levels: Levels = field(default_factory=dict)
    effects: Mapping[str, Mapping[str, float]] = field(default_factory=dict, metadata=HIDDEN, repr=False)
    """What each level of each absorbed variable adds to a prediction."""
    clusters: Mapping[str, int] = field(default_factory=dict)
    """How many there are, each way."""
    spread: PredictionSpread | None = field(default=None, metadata=HIDDEN, repr=False)
    held_out: Holdout | None = None
    cross_validation: tuple[Holdout, ...] = ()

    @property
    def coefficients(self) -> dict[str, float]:
        return {estimate.term.name: estimate.coefficient for estimate in self.estimates}

    def to_document(self) -> dict[str, Any]:
        absorbed = {name: len(levels) for name, levels in self.effects.items()}
        return {"coefficients": self.coefficients, "cost": self.cost, **fields(self), "absorbed": absorbed}


@dataclass(frozen=True)
class SkippedGroup:
    """A group that could not be fitted."""

    group: tuple[str, ...]
    rows: int
    reason: str


@dataclass(frozen=True, repr=False)
class Model(Result):
    """One fit or, with `by`, one for each group."""

    specification: Specification
    method: Method
    fits: tuple[Fit, ...]
    rows_left_out: int
    confidence: float
    inputs: tuple[Column, ...]
    """The columns that a prediction needs."""
    skipped: tuple[SkippedGroup, ...] = ()
    name: str | None = None
    view: str | None = None
    macro: str | None = None
    in_tables: bool = field(default=False, metadata=HIDDEN, repr=False)
    """Whether it was read in this snapshot, so that queries can look its effects up in the model tables."""

    @property
    def fit(self) -> Fit:
        if self.specification.by:
            raise UnjoinError("this model has coefficients for each group; read them from its `fits`")
        return self.fits[0]

    @property
    def coefficients(self) -> dict[str, float]:
        return self.fit.coefficients

    @property
    def cost(self) -> float | None:
        return self.fit.cost

    @property
    def rows(self) -> int:
        return sum(fit.rows for fit in self.fits)

    def to_document(self) -> dict[str, Any]:
        shown = {name: value for name, value in fields(self).items() if name not in ("specification", "fits", "inputs")}
        fitted = {"groups": self.fits, "rows": self.rows} if self.specification.by else self.fit.to_document()
        return {**fitted, **fields(self.specification), **shown}


@dataclass(frozen=True, repr=False)
class Cost(Result):
    coefficients: Mapping[str, float]
    cost: float
    """J, the penalty included."""
    total: float
    """The sum of squared errors, or of log losses."""
    rows: int
    rows_left_out: int
    misclassified: int | None
    table: tuple[Mapping[str, Any], ...]
    """The working, row by row, if it was asked for."""
    specification: Specification = field(metadata=HIDDEN)


@dataclass(frozen=True, repr=False)
class Evaluation(Result):
    source: str
    rows: int
    rows_left_out: int
    cost: float
    """J, without any penalty."""
    quality: Quality
    weight: str | None


@dataclass(frozen=True, repr=False)
class Predictions(Result):
    rows: tuple[Mapping[str, Any], ...]
    complete: bool
    """False if a limit cut the rows short."""
    essentials: tuple[str, ...] = field(metadata=HIDDEN)
    """The columns that tell most: the source's key or first column, the model's inputs, and what it adds."""
    added: tuple[str, ...] = field(metadata=HIDDEN)
    """The columns that the model adds, the prediction first."""
    note: str | None = None
    """Why a linear model gives no prediction intervals."""
