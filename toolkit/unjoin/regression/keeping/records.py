"""A model as rows of the three model tables, and back. This is a stored format."""

import itertools
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from unjoin.documents import document
from unjoin.regression.results import (
    Confusion,
    Estimate,
    Fit,
    Holdout,
    LinearQuality,
    LogisticQuality,
    Model,
    PredictionSpread,
    Quality,
    SkippedGroup,
    Term,
    TermPart,
)
from unjoin.regression.specification import Method, Specification
from unjoin.schema import Column, Kind
from unjoin.schema.tables import MODEL_TABLES

FORMAT = 2
"""Format 1 has no formulas, errors but the classical, intervals or trials, and is read as it stands."""
MODELS, COEFFICIENTS, HISTORY = MODEL_TABLES

_FIGURES = ("r_squared", "rmse", "f_statistic", "log_likelihood", "accuracy", "auc")
_ESTIMATES = ("coefficient", "standard_error", "statistic", "p_value", "lower", "upper", "odds_ratio")
_DETAILS = (
    "group",
    "levels",
    "quality",
    "converged",
    "learning_rate",
    "notes",
    "clusters",
    "spread",
    "held_out",
    "cross_validation",
)
_KEY = {"model": "TEXT", "fit": "BIGINT", "group_name": "TEXT"}
LAYOUT = {
    MODELS: _KEY
    | {"format": "BIGINT"}
    | dict.fromkeys(("kind", "source", "target", "method"), "TEXT")
    | dict.fromkeys(("rows_used", "rows_left_out"), "BIGINT")
    | dict.fromkeys(("cost", *_FIGURES), "DOUBLE")
    | {"definition": "TEXT"},
    COEFFICIENTS: _KEY
    | {"position": "BIGINT"}
    | dict.fromkeys(("term", "feature", "level"), "TEXT")
    | dict.fromkeys(_ESTIMATES, "DOUBLE"),
    HISTORY: _KEY | {"iteration": "BIGINT", "cost": "DOUBLE"},
}

Record = dict[str, Any]


def view_of(name: str) -> str:
    return f"{name}_predictions"


def to_records(model: Model) -> dict[str, list[Record]]:
    specification = model.specification
    records: dict[str, list[Record]] = {table: [] for table in LAYOUT}
    shared = {
        "specification": asdict(specification),
        "inputs": [[column.name, column.type, column.kind] for column in model.inputs],
        "confidence": model.confidence,
        "macro": model.macro,
    }
    for number, fit in enumerate(model.fits):
        key = {"model": model.name, "fit": number, "group_name": ", ".join(fit.group) if fit.group else None}
        details = {name: getattr(fit, name) for name in _DETAILS}
        details |= {"parts": [estimate.term.parts for estimate in fit.estimates]}
        records[MODELS].append(
            key
            | {name: getattr(fit.quality, name, None) for name in _FIGURES}
            | {
                "format": FORMAT,
                "kind": "logistic" if specification.logistic else "linear",
                "source": specification.source,
                "target": specification.target,
                "method": model.method.value,
                "rows_used": fit.rows,
                "rows_left_out": model.rows_left_out,
                "cost": fit.cost,
                "definition": json.dumps(
                    document(shared | details | ({"skipped": model.skipped} if model.skipped and not number else {}))
                ),
            }
        )
        records[COEFFICIENTS] += [
            key | asdict(e) | {"position": i, "term": e.term.name, "feature": e.term.feature, "level": e.term.level}
            for i, e in enumerate(fit.estimates)
        ]
        effects = ((name, *effect) for name, found in fit.effects.items() for effect in found.items())
        records[COEFFICIENTS] += [
            key
            | {"position": i, "term": str(TermPart(name, level)), "feature": name, "level": level, "coefficient": value}
            for i, (name, level, value) in enumerate(effects, len(fit.estimates))
        ]
        records[HISTORY] += [key | {"iteration": i, "cost": cost} for i, cost in enumerate(fit.history)]
    return records


def from_records(records: Mapping[str, Sequence[Record]]) -> Model:
    """The model in some rows of each table, which are in order."""
    estimates, history = _by_fit(records[COEFFICIENTS]), _by_fit(records[HISTORY])
    first = records[MODELS][0]
    definition = json.loads(first["definition"])
    asked: Record = {name: _frozen(value) for name, value in definition["specification"].items()}
    return Model(
        Specification(**asked),
        Method(first["method"]),
        tuple(_fit(row, estimates[row["fit"]], history.get(row["fit"], [])) for row in records[MODELS]),
        first["rows_left_out"],
        definition["confidence"],
        tuple(Column(column, declared, Kind(kind)) for column, declared, kind in definition["inputs"]),
        tuple(SkippedGroup(tuple(s["group"]), s["rows"], s["reason"]) for s in definition.get("skipped", ())),
        first["model"],
        view_of(first["model"]),
        definition["macro"],
    )


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _by_fit(records: Iterable[Record]) -> dict[int, list[Record]]:
    return {number: list(found) for number, found in itertools.groupby(records, lambda record: record["fit"])}


def _fit(row: Record, estimates: Sequence[Record], history: Sequence[Record]) -> Fit:
    details = json.loads(row["definition"])
    if [estimate["position"] for estimate in estimates] != list(range(len(estimates))):
        raise ValueError("a coefficient is missing")
    parts = details.get("parts") or [[(e["feature"], e["level"])] * (e["feature"] is not None) for e in estimates]
    terms = (
        Term(e["term"], tuple(TermPart(*part) for part in mine))
        for e, mine in zip(estimates[: len(parts)], parts, strict=True)
    )
    effects: dict[str, dict[str, float]] = {}
    for effect in estimates[len(parts) :]:
        effects.setdefault(effect["feature"], {})[effect["level"]] = float(effect["coefficient"])
    spread, held_out = details.get("spread"), details.get("held_out")
    return Fit(
        tuple(
            Estimate(term, float(e["coefficient"]), *(e[name] for name in _ESTIMATES[1:]))
            for term, e in zip(terms, estimates, strict=False)
        ),
        row["rows_used"],
        row["cost"],
        _quality(details["quality"]),
        tuple(step["cost"] for step in history),
        details["converged"],
        details["learning_rate"],
        tuple(details["notes"]),
        tuple(details["group"]),
        {feature: tuple(levels) for feature, levels in details["levels"].items()},
        effects,
        details.get("clusters", {}),
        spread and PredictionSpread(**{name: _frozen(value) for name, value in spread.items()}),
        held_out and _trial(held_out),
        tuple(map(_trial, details.get("cross_validation", ()))),
    )


def _trial(stored: Record) -> Holdout:
    return Holdout(**dict[str, Any](stored, quality=_quality(stored["quality"])))


def _quality(stored: Mapping[str, Any] | None) -> Quality | None:
    if stored is None:
        return None
    if "confusion" in stored:
        return LogisticQuality(**{**stored, "confusion": Confusion(**stored["confusion"])})
    return LinearQuality(**stored)
