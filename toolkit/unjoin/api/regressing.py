"""regress."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from unjoin.api.arguments import checked
from unjoin.api.base import Verbs
from unjoin.errors import UnjoinError
from unjoin.results import Results
from unjoin.text import several

if TYPE_CHECKING:
    from unjoin.engines import Engine
    from unjoin.regression.results import Cost, Evaluation, Model, Predictions
    from unjoin.regression.terms.design import ModelDesign
    from unjoin.reports.regression_plots import Plot

Names = str | Sequence[str]


class Regressing(Verbs):
    @property
    def regress(self) -> Regression:
        """Linear and logistic regression: `fit`, `cost`, `predict`, `evaluate`, `plot`, `show`, `list` and `drop`."""
        return Regression(self)


@checked
class Regression:
    """A source is a table, a view or a SELECT. A variable is a column or a SQL expression.

    In the target's place may stand a formula, such as `"log(price) ~ area * town | year"`.

    A model is the name of a kept one, or what `fit` returned.
    """

    def __init__(self, database: Verbs) -> None:
        self._database = database

    @property
    def _engine(self) -> Engine:
        return self._database.engine

    def fit(
        self,
        source: str = "",
        target: str | None = None,
        features: Names = (),
        *,
        logistic: bool = False,
        intercept: bool = True,
        categorical: Names = (),
        weight: str | None = None,
        by: Names = (),
        l2: float = 0.0,
        method: str | None = None,
        learning_rate: float | None = None,
        iterations: int | None = None,
        scale: bool = True,
        theta: Sequence[float] | None = None,
        errors: str = "classical",
        cluster: Names = (),
        holdout: float | None = None,
        folds: int | None = None,
        seed: int = 0,
        confidence: float = 0.95,
        name: str | None = None,
        replace: bool = False,
    ) -> Model:
        """Fit a model, or take the coefficients `theta`. With a `name`, keep it in the database.

        Without `features`, every other column is one. A formula alone will do, if it shows which table is meant.
        `errors` is classical, hc0, hc1, hc2 or hc3, and `cluster` names one column or two.
        """
        from unjoin.regression import fitting
        from unjoin.regression.keeping import storage
        from unjoin.regression.specification import Descent, Procedure, choose_method

        more = {"errors": errors.lower(), "cluster": several(cluster), "holdout": holdout, "folds": folds, "seed": seed}
        descent = Descent(learning_rate, iterations, scale)
        if name is not None:
            with self._engine.writing():  # so that a long fit does not end in a refusal
                storage.require_free(self._engine, name, replacing=replace)
        with self._engine.snapshot():
            design = self._design(source, target, features, categorical, weight, by, logistic, intercept, l2, **more)
            chosen = choose_method(design.specification, method, descent, given=theta is not None)
            model = fitting.fit(design, Procedure(chosen, descent, confidence, theta))
        return model if name is None else storage.keep(design, model, name, replacing=replace)

    def cost(
        self,
        source: str,
        target: str | None = None,
        features: Names = (),
        *,
        theta: Sequence[float],
        logistic: bool = False,
        intercept: bool = True,
        categorical: Names = (),
        weight: str | None = None,
        l2: float = 0.0,
        rows: bool = False,
        limit: int = 1000,
    ) -> Cost:
        """The cost J of some coefficients, intercept first. With `rows`, also the working for up to `limit` rows."""
        from unjoin.regression.scoring.cost import cost

        with self._engine.snapshot():
            design = self._design(source, target, features, categorical, weight, (), logistic, intercept, l2)
            return cost(design, theta, limit if rows else 0)

    def cost_sql(
        self,
        source: str,
        target: str | None = None,
        features: Names = (),
        *,
        theta: Sequence[float],
        rows: bool = False,
        **options: Any,
    ) -> str:
        """The query that `cost` runs or, with `rows`, the one for its working. The options are `cost`'s."""
        from unjoin.regression.scoring.cost import cost_query, given, rows_query

        with self._engine.snapshot():
            design = self._design(source, target, features, **options)
            query = (rows_query if rows else cost_query)(design, given(design, theta))
        return self._engine.render(query, pretty=True) + ";"

    def predict(
        self,
        model: str | Model,
        source: str | None = None,
        *,
        values: Mapping[str, object] | None = None,
        limit: int | None = None,
    ) -> Predictions:
        """Predict for one row of `values`, or for the rows of a source: by default the model's own."""
        from unjoin.regression.scoring.prediction import predict_table, predict_values

        if values and source is not None:
            raise UnjoinError("give either a table or values to predict for, not both")
        with self._engine.snapshot():
            if values:
                return predict_values(self._engine, self._model(model), values)
            return predict_table(self._engine, self._model(model), source, limit)

    def predict_sql(self, model: str | Model, source: str | None = None) -> str:
        """The query that gives a source's rows with their predictions."""
        from unjoin.regression.scoring.model_sql import predictions
        from unjoin.regression.scoring.prediction import design_on

        with self._engine.snapshot():
            found = self._model(model)
            query = predictions(design_on(self._engine, found, source, labelled=False), found.fits)
        return self._engine.render(query, pretty=True) + ";"

    def evaluate(self, model: str | Model, source: str | None = None) -> Evaluation:
        """Measure a model on the rows of a source: by default its own, as they are now."""
        from unjoin.regression.scoring.prediction import evaluate

        with self._engine.snapshot():
            return evaluate(self._engine, self._model(model), source)

    def plot(
        self,
        model: str | Model,
        path: str | PathLike[str] | None = None,
        *,
        kind: str | None = None,
        source: str | None = None,
        thetas: Sequence[Sequence[float]] = (),
    ) -> Path | Plot:
        """Draw a model as PNG or SVG: line, residuals, qq, cost, sigmoid, boundary or roc. `thetas` adds lines.

        With no `path` it returns a `Plot`, which a notebook shows. That has Matplotlib's `figure`, and `save(path)`.
        """
        from unjoin.regression.scoring.plots import sketch
        from unjoin.reports.regression_plots import draw, require_drawable

        require_drawable(None if path is None else Path(path))
        with self._engine.snapshot():
            drawn = draw(sketch(self._engine, self._model(model), kind, source, thetas))
        return drawn if path is None else drawn.save(path)

    def show(self, name: str) -> Model:
        """A kept model, as it was fitted."""
        from unjoin.regression.keeping.storage import load

        with self._engine.snapshot():
            return load(self._engine, name)

    def list(self) -> Results[Model]:
        """The kept models."""
        from unjoin.regression.keeping.storage import load_all

        with self._engine.snapshot():
            return Results(load_all(self._engine))

    def drop(self, name: str) -> str:
        """Remove a kept model with its view and macro, and return its name."""
        from unjoin.regression.keeping.storage import drop

        return drop(self._engine, name)

    def _model(self, model: str | Model) -> Model:
        from unjoin.regression.keeping.storage import load

        return dataclasses.replace(load(self._engine, model), in_tables=True) if isinstance(model, str) else model

    def _design(
        self,
        source: str,
        target: str | None,
        features: Names,
        categorical: Names = (),
        weight: str | None = None,
        by: Names = (),
        logistic: bool = False,
        intercept: bool = True,
        l2: float = 0.0,
        **more: Any,
    ) -> ModelDesign:
        from unjoin.regression.specification import Specification, is_formula
        from unjoin.regression.terms.binding import bind

        if target is None and not is_formula(source):
            where = f" from {source}" * bool(source)
            raise UnjoinError(f'nothing says what to predict{where}; add a formula like "y ~ x", or --target')
        if target is None:
            source, target = "", source
        features, categorical, by = map(several, (features, categorical, by))
        asked = Specification(source, target, features, categorical, weight, by, logistic, intercept, l2, **more)
        return bind(self._engine, asked)
