"""Regression results on the terminal."""

from __future__ import annotations

import statistics
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from unjoin.regression.results import LinearQuality
from unjoin.regression.specification import Method
from unjoin.text import counted, listed

if TYPE_CHECKING:
    from unjoin.regression.results import (
        Cost,
        Estimate,
        Evaluation,
        Fit,
        Holdout,
        LogisticQuality,
        Model,
        Predictions,
        Quality,
    )
    from unjoin.reports.terminal import Screen

_METHODS = {
    Method.NORMAL_EQUATION: "by the normal equation",
    Method.NEWTON: "by Newton's method",
    Method.GRADIENT_DESCENT: "by gradient descent",
    Method.GIVEN: "with given coefficients",
}
_MOST_GROUPS = 20
_MOST_COLUMNS = 8


def show_model(screen: Screen, model: Model) -> None:
    specification = model.specification
    kind = "Logistic" if specification.logistic else "Linear"
    screen.heading(f"{kind} regression of {specification.target}, {_METHODS[model.method]}")
    if specification.formula:
        screen.paragraph(specification.formula)
    facts = [_rows(model.rows, model.rows_left_out, weighted=bool(specification.weight))]
    if specification.by:
        facts.append(f"{counted(len(model.fits), 'group')} by {listed(specification.by)}")
    if specification.weight:
        facts.append(f"weighted by {specification.weight}")
    if specification.l2:
        facts.append(f"L2 penalty {specification.l2:g}")
    if specification.holdout:
        facts.append(
            f"{sum(f.held_out.rows + f.held_out.rows_left_out for f in model.fits if f.held_out):,} more held out"
        )
    if specification.errors.startswith("hc"):
        facts.append(f"robust standard errors ({specification.errors.upper()})")
    screen.paragraph("; ".join(facts))
    for fit in model.fits[:_MOST_GROUPS]:
        screen.line()
        if fit.group:
            screen.heading(f"{specification.group_name(fit.group)} ({counted(fit.rows, 'row')})")
        _show_fit(screen, model, fit)
    if len(model.fits) > _MOST_GROUPS:
        screen.line()
        screen.paragraph(
            f"... and {counted(len(model.fits) - _MOST_GROUPS, 'more group')}; --format json has them all."
        )
    if model.skipped:
        _show_skipped(screen, model)
    if model.name:
        screen.line()
        macro = f" and the macro {model.macro}({', '.join(c.name for c in model.inputs)})" if model.macro else ""
        screen.paragraph(f"Kept as {model.name}, with the view {model.view}{macro}.")


def _show_skipped(screen: Screen, model: Model) -> None:
    screen.line()
    screen.heading(f"{counted(len(model.skipped), 'group')} could not be fitted")
    for skipped in model.skipped[:_MOST_GROUPS]:
        group = f"{model.specification.group_name(skipped.group)} ({counted(skipped.rows, 'row')})"
        screen.paragraph(f"{group}: {skipped.reason}.", style="yellow")
    if (more := len(model.skipped) - _MOST_GROUPS) > 0:
        screen.paragraph(f"... and {more:,} more; --format json has them all.")


def _show_fit(screen: Screen, model: Model, fit: Fit) -> None:
    logistic = model.specification.logistic
    columns = {
        "term": [e.term.name for e in fit.estimates],
        "coefficient": [_figure(e.coefficient) for e in fit.estimates],
    }
    if any(estimate.standard_error is not None for estimate in fit.estimates):
        columns["std error"] = [_figure(e.standard_error, 3) for e in fit.estimates]
        columns["z" if logistic else "t"] = [_figure(e.statistic, 3) for e in fit.estimates]
        columns["p"] = [_chance(e.p_value) for e in fit.estimates]
        columns[f"{100 * model.confidence:g}% interval"] = [_interval(e) for e in fit.estimates]
    if logistic:
        columns["odds ratio"] = [_odds(e.odds_ratio) for e in fit.estimates]
    screen.table(list(columns), zip(*columns.values(), strict=True), right=range(1, len(columns)))
    coded = {part for estimate in fit.estimates for part in estimate.term.parts}
    references = [f"{name}[{found[0]}]" for name, found in fit.levels.items() if (name, found[0]) not in coded]
    if references:
        screen.paragraph(f"Dummies are measured against {listed(references)}.")
    if fit.effects:
        absorbed = (f"{name} ({counted(len(levels), 'level')})" for name, levels in fit.effects.items())
        screen.paragraph(f"The fixed effects of {listed(absorbed)} are absorbed.")
    if fit.clusters:
        ways = (f"{name} ({counted(count, 'cluster')})" for name, count in fit.clusters.items())
        screen.paragraph(f"Standard errors are clustered by {listed(ways)}.")
    if fit.cost is not None and fit.quality:
        screen.line()
        _show_quality(screen, fit.cost, fit.quality)
    if fit.history:
        rate = f" at a learning rate of {fit.learning_rate:.3g}" if fit.learning_rate else ""
        screen.paragraph(f"{counted(len(fit.history) - 1, 'step')}{rate}, from a cost of {_figure(fit.history[0])}.")
    if fit.held_out or fit.cross_validation:
        screen.line()
        _show_trials(screen, fit, model.specification.seed)
    for note in fit.notes:
        screen.paragraph(note, style="yellow")


def _show_trials(screen: Screen, fit: Fit, seed: int) -> None:
    lines: dict[str, dict[str, float | None]] = {"held out": _trial_figures(fit.held_out)} if fit.held_out else {}
    if folds := [*map(_trial_figures, fit.cross_validation)]:
        found = {name: [value for fold in folds if (value := fold[name]) is not None] for name in folds[0]}
        for label, summary in {
            f"mean of {len(folds)} folds": statistics.mean,
            "their std deviation": statistics.stdev,
        }.items():
            lines[label] = {name: summary(values) if len(values) > 1 else None for name, values in found.items()}
    names = list(next(iter(lines.values())))
    rows = ([label, *(_figure(value, 4) for value in line.values())] for label, line in lines.items())
    screen.table([f"on unseen rows (seed {seed})", *names], rows, right=range(1, len(names) + 1))
    if unseen := sum(trial.rows_left_out for trial in (fit.held_out, *fit.cross_validation) if trial):
        screen.paragraph(f"These leave out {counted(unseen, 'row')} with a level whose effect was not fitted.")


def _trial_figures(trial: Holdout) -> dict[str, float | None]:
    if isinstance(trial.quality, LinearQuality):
        return {"cost J": trial.cost, "RMSE": trial.quality.rmse, "R²": trial.quality.r_squared}
    return {"cost J": trial.cost, "accuracy": trial.quality.accuracy, "AUC": trial.quality.auc}


def _show_quality(screen: Screen, cost: float, quality: Quality) -> None:
    figures = {"cost J": _figure(cost)}
    if isinstance(quality, LinearQuality):
        figures |= {"RMSE": _figure(quality.rmse), "R²": _figure(quality.r_squared)}
        figures |= {"adjusted R²": _figure(quality.adjusted_r_squared), "within R²": _figure(quality.within_r_squared)}
        figures["F"] = _figure(quality.f_statistic)
        figures["p of F"] = _chance(quality.f_p_value)
    else:
        figures |= {"log-likelihood": _figure(quality.log_likelihood), "accuracy": f"{quality.accuracy:.2%}"}
        figures["AUC"] = _figure(quality.auc, 4)
    figures = {name: text for name, text in figures.items() if text}
    screen.table(list(figures), [list(figures.values())], right=range(len(figures)))
    if quality.aic is not None:
        screen.paragraph(f"AIC {quality.aic:,.2f}; BIC {quality.bic:,.2f}")
    if not isinstance(quality, LinearQuality):
        screen.line()
        _show_confusion(screen, quality)


def _show_confusion(screen: Screen, quality: LogisticQuality) -> None:
    cells = quality.confusion
    rows = {
        "actual 0": (cells.true_negative, cells.false_positive),
        "actual 1": (cells.false_negative, cells.true_positive),
    }
    lines = ([name, *(f"{cell:,.10g}" for cell in row)] for name, row in rows.items())
    screen.table(["", "predicted 0", "predicted 1"], lines, right=(1, 2))


def show_cost(screen: Screen, cost: Cost) -> None:
    if cost.table:
        screen.rows(_rounded(cost.table, list(cost.table[0])))
        if len(cost.table) < cost.rows:
            screen.paragraph(f"... and {counted(cost.rows - len(cost.table), 'more row')}; raise --limit to see them.")
        screen.line()
    screen.paragraph(
        "Coefficients: " + ", ".join(f"{name} = {value:.12g}" for name, value in cost.coefficients.items())
    )
    summed = "Sum of log losses" if cost.specification.logistic else "Sum of squared errors"
    rows = _rows(cost.rows, cost.rows_left_out, weighted=bool(cost.specification.weight))
    screen.paragraph(f"{summed}: {cost.total:.12g}, over {rows}")
    if cost.misclassified is not None:
        screen.paragraph(f"Misclassified: {cost.misclassified:,}")
    screen.heading(f"Cost J = {cost.cost:.12g}{', with the penalty' if cost.specification.l2 else ''}")


def show_predictions(screen: Screen, predictions: Predictions) -> None:
    rows = predictions.rows
    if not rows:
        screen.paragraph("No rows.")
        return
    names = predictions.essentials if len(rows[0]) > _MOST_COLUMNS else tuple(rows[0])
    screen.rows(
        _rounded([{name: row[name] for name in names} for row in rows], predictions.added, predictions.added[1:])
    )
    if hidden := len(rows[0]) - len(names):
        screen.paragraph(f"Not shown: {counted(hidden, 'other column')}; --format json has them all.")
    if blank := sum(row[predictions.added[0]] is None for row in rows):
        screen.paragraph(f"No prediction for {counted(blank, 'row')}: a value is missing, or the fit never saw it.")
    if predictions.note:
        screen.paragraph(predictions.note)
    if not predictions.complete:
        screen.paragraph("... and more; raise --limit, or print the query with --sql.")


def show_evaluation(screen: Screen, evaluation: Evaluation) -> None:
    weighted = evaluation.weight is not None
    rows = _rows(evaluation.rows, evaluation.rows_left_out, "missing or unseen values", weighted=weighted)
    screen.heading(f"On {evaluation.source}: {rows}")
    screen.line()
    _show_quality(screen, evaluation.cost, evaluation.quality)


def show_models(screen: Screen, listing: Mapping[str, Sequence[Model]]) -> None:
    if not listing["models"]:
        screen.paragraph("No models are kept here. Keep one with: unjoin regress fit ... --name NAME")
        return
    rows = (
        [
            model.name or "",
            "logistic" if model.specification.logistic else "linear",
            model.specification.source,
            model.specification.formula
            or f"{model.specification.target} ~ {listed(model.specification.features, 4) or 1}",
            f"{model.rows:,}",
            counted(len(model.fits), "group") if model.specification.by else _figure(model.cost),
        ]
        for model in listing["models"]
    )
    screen.table(["name", "kind", "source", "model", "rows", "cost"], rows, right=(4, 5))


def _rows(used: int, left_out: int, reason: str = "missing values", *, weighted: bool = False) -> str:
    reason += " or a weight of 0" * weighted
    return counted(used, "row") + (f" ({left_out:,} more left out for {reason})" if left_out else "")


def _rounded(
    rows: Sequence[Mapping[str, Any]], computed: Sequence[str], rough: Sequence[str] = ()
) -> list[dict[str, Any]]:
    return [{**row, **{name: _short(row[name], 6 if name in rough else 10) for name in computed}} for row in rows]


def _short(value: Any, digits: int) -> Any:
    if not isinstance(value, float):
        return value
    value = float(f"{value:.{digits}g}")
    return int(value) if value.is_integer() and abs(value) < 1e15 else value


def _figure(value: float | None, digits: int = 6) -> str:
    if value is None:
        return ""
    return f"{value:.0f}" if 10 ** (digits - 1) <= abs(value) < 1e7 else f"{value:.{digits}g}"


def _odds(ratio: float | None) -> str:
    """With digits enough to tell it from 1."""
    return next((text for digits in range(3, 8) if (text := _figure(ratio, digits)) != "1"), "1")


def _chance(value: float | None) -> str:
    return "" if value is None else "<0.001" if value < 0.001 else f"{value:.3f}"


def _interval(estimate: Estimate) -> str:
    """With digits enough to tell its ends apart."""
    if estimate.lower is None:
        return ""
    ends = (estimate.lower, estimate.upper)
    digits = next((n for n in range(2, 7) if len({_figure(end, n) for end in ends}) == 2), 5) + 1
    return " to ".join(_figure(end, digits) for end in ends)
