"""regress."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from unjoin.api import connect
from unjoin.cli.common import DatabaseArgument, FormatOption, OutputFormat, finish, finish_with_sql
from unjoin.cli.reading import SourceOpener, reading
from unjoin.errors import UnjoinError

commands = typer.Typer()
regress = typer.Typer(no_args_is_help=True)
commands.add_typer(regress, name="regress")

_SHOWN_PREDICTIONS = 50


Method = Literal["normal-equation", "newton", "gradient-descent"]
PlotKind = Literal["line", "residuals", "qq", "cost", "sigmoid", "boundary", "roc"]
Errors = Literal["classical", "hc0", "hc1", "hc2", "hc3"]
Source = Annotated[
    str,
    typer.Argument(
        metavar="TABLE",
        help="A table, a view, or a SELECT in quotes. Not needed if there is one table.",
        show_default=False,
    ),
]
Formula = Annotated[str | None, typer.Argument(metavar="FORMULA", help='Such as "y ~ log(x) * town | firm + year".')]
OtherSource = Annotated[
    str | None, typer.Argument(metavar="TABLE", help="A table, a view or a SELECT. Default: the model's own.")
]
ModelName = Annotated[str, typer.Argument(metavar="MODEL", help="The name of a kept model.")]
Target = Annotated[
    str | None, typer.Option(metavar="EXPR", help="The column or SQL expression to predict, without a formula.")
]
Features = Annotated[
    list[str] | None,
    typer.Option(
        "--feature", metavar="EXPR", help="A column or SQL expression; repeatable. Default: the other columns."
    ),
]
Categorical = Annotated[
    list[str] | None,
    typer.Option(metavar="EXPR", help="A feature to dummy-code although it holds numbers; repeatable."),
]
Weight = Annotated[str | None, typer.Option(metavar="EXPR", help="Each row's weight.")]
Logistic = Annotated[bool, typer.Option("--logistic", help="Logistic regression, of a target that is 0 or 1.")]
NoIntercept = Annotated[bool, typer.Option("--no-intercept", help="Leave out the intercept.")]
Penalty = Annotated[float, typer.Option("--l2", metavar="LAMBDA", help="An L2 penalty on all but the intercept.")]
Sql = Annotated[bool, typer.Option("--sql", help="Print the query instead of running it.")]


@regress.callback()
def _regress() -> None:
    """Fit linear and logistic models, and keep them in the database.

    \b
    Example:
      unjoin regress fit homes.db sales "price ~ area + town" --name value
      unjoin regress predict homes.db value --value area=1250
    """


@regress.command()
@reading
def fit(
    database: DatabaseArgument,
    source: Source = "",
    formula: Formula = None,
    target: Target = None,
    features: Features = None,
    categorical: Categorical = None,
    weight: Weight = None,
    by: Annotated[list[str] | None, typer.Option(metavar="EXPR", help="Fit one model a group; repeatable.")] = None,
    logistic: Logistic = False,
    no_intercept: NoIntercept = False,
    l2: Penalty = 0.0,
    method: Annotated[Method | None, typer.Option(help="Default: normal-equation, or newton if logistic.")] = None,
    learning_rate: Annotated[
        float | None, typer.Option(metavar="RATE", help="Gradient descent's step. Default: one that cannot diverge.")
    ] = None,
    iterations: Annotated[
        int | None, typer.Option(metavar="N", help="Gradient descent's steps. Default: until it settles.")
    ] = None,
    scale: Annotated[bool, typer.Option(help="Standardise the features for gradient descent.")] = True,
    theta: Annotated[
        str | None, typer.Option(metavar="A,B", help="Take these coefficients instead of fitting.")
    ] = None,
    errors: Annotated[
        Errors,
        typer.Option(case_sensitive=False, help="The standard errors: hc0 to hc3 are robust to unequal variances."),
    ] = "classical",
    cluster: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Cluster the standard errors; give it twice for two ways."),
    ] = None,
    holdout: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="Leave this share of the rows out of the fit, and test on them."),
    ] = None,
    folds: Annotated[int | None, typer.Option(metavar="K", help="Cross-validate in so many folds.")] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Chooses the rows of the holdout and the folds.")] = 0,
    confidence: Annotated[float, typer.Option(metavar="SHARE", help="The confidence of the intervals.")] = 0.95,
    name: Annotated[str | None, typer.Option(metavar="M", help="Keep the model, with a view M_predictions.")] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Replace a kept model of that name.")] = False,
    picture: Annotated[Path | None, typer.Option("--plot", metavar="FILE", help="Draw it, as .png or .svg.")] = None,
    output: FormatOption = OutputFormat.TEXT,
    *,
    reader: SourceOpener,
) -> None:
    """Fit a model; with --name, keep it in the database.

    Text features are dummy-coded. Rows with a NULL in any variable are left out and counted.
    TABLE may be left out before a formula that shows which is meant.

    \b
    Example:
      unjoin regress fit homes.db "log(price) ~ area * town" --errors hc3
      unjoin regress fit homes.db "price ~ agents.fee | year" --cluster town
      unjoin regress fit homes.db sales --target "days < 30" --logistic \\
          --feature "ln(price)" --feature town --name quick_sale
    """
    from unjoin.reports.regression import show_model

    if picture:
        from unjoin.reports.regression_plots import require_drawable

        require_drawable(picture)
    with reader.connect(database) as db:
        model = db.regress.fit(
            source,
            _aim(formula, target),
            features or (),
            logistic=logistic,
            intercept=not no_intercept,
            categorical=categorical or (),
            weight=weight,
            by=by or (),
            l2=l2,
            method=method,
            learning_rate=learning_rate,
            iterations=iterations,
            scale=scale,
            theta=None if theta is None else _numbers(theta),
            errors=errors,
            cluster=cluster or (),
            holdout=holdout,
            folds=folds,
            seed=seed,
            confidence=confidence,
            name=name,
            replace=replace,
        )
        if picture:
            db.regress.plot(model, picture)
    finish(model, output, show_model)


@regress.command()
@reading
def cost(
    database: DatabaseArgument,
    theta: Annotated[str, typer.Option(metavar="A,B", help="The coefficients, intercept first.")],
    source: Source = "",
    formula: Formula = None,
    target: Target = None,
    features: Features = None,
    categorical: Categorical = None,
    weight: Weight = None,
    logistic: Logistic = False,
    no_intercept: NoIntercept = False,
    l2: Penalty = 0.0,
    rows: Annotated[bool, typer.Option("--rows", help="Show the working, row by row.")] = False,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="The most rows to show.")] = 1000,
    sql: Sql = False,
    output: FormatOption = OutputFormat.TEXT,
    *,
    reader: SourceOpener,
) -> None:
    """Work out the cost J of given coefficients.

    J is half the mean squared error or, with --logistic, the mean log loss.

    \b
    Example:
      unjoin regress cost notes.db points --target y --theta=0,1 --rows
    """
    from unjoin.reports.regression import show_cost

    with reader.connect(database) as db:
        verb = db.regress.cost_sql if sql else partial(db.regress.cost, limit=limit)
        result = verb(
            source,
            _aim(formula, target),
            features or (),
            theta=_numbers(theta),
            logistic=logistic,
            intercept=not no_intercept,
            categorical=categorical or (),
            weight=weight,
            l2=l2,
            rows=rows,
        )
    if isinstance(result, str):
        finish_with_sql(result, output)
    finish(result, output, show_cost)


@regress.command()
def predict(
    database: DatabaseArgument,
    model: ModelName,
    source: OtherSource = None,
    values: Annotated[
        list[str] | None, typer.Option("--value", metavar="COLUMN=VALUE", help="One input of one row; repeatable.")
    ] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The most rows. Default: 50 as text, all as JSON.")
    ] = None,
    sql: Sql = False,
    output: FormatOption = OutputFormat.TEXT,
) -> None:
    """Predict for typed values, or for the rows of a table.

    \b
    Example:
      unjoin regress predict homes.db value --value area=1250
      unjoin regress predict homes.db value listings
    """
    from unjoin.reports.regression import show_predictions

    if odd := [text for text in values or () if "=" not in text]:
        raise UnjoinError(f'"{odd[0]}" names no column; write it as --value COLUMN={odd[0]}')
    if sql and values:
        raise UnjoinError("--sql prints the query for a table; leave out --value")
    with connect(database) as db:
        if sql:
            finish_with_sql(db.regress.predict_sql(model, source), output)
        typed = dict(text.split("=", 1) for text in values or ())
        limit = limit or (_SHOWN_PREDICTIONS if output is OutputFormat.TEXT else None)
        result = db.regress.predict(model, source, values=typed, limit=limit)
    finish(result, output, show_predictions)


@regress.command()
def evaluate(
    database: DatabaseArgument, model: ModelName, source: OtherSource = None, output: FormatOption = OutputFormat.TEXT
) -> None:
    """Measure a kept model on the rows of a table.

    \b
    Example:
      unjoin regress evaluate homes.db value sales_this_year
    """
    from unjoin.reports.regression import show_evaluation

    with connect(database) as db:
        result = db.regress.evaluate(model, source)
    finish(result, output, show_evaluation)


@regress.command()
def plot(
    database: DatabaseArgument,
    model: ModelName,
    path: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="A .png or .svg file to write.")],
    source: OtherSource = None,
    kind: Annotated[PlotKind | None, typer.Option(help="Default: line or boundary, where the model has one.")] = None,
    thetas: Annotated[
        list[str] | None, typer.Option("--theta", metavar="A,B", help="Draw these coefficients too; repeatable.")
    ] = None,
    output: FormatOption = OutputFormat.TEXT,
) -> None:
    """Draw a kept model as PNG or SVG.

    \b
    Example:
      unjoin regress plot homes.db value -o value.png --theta=50,0.1
      unjoin regress plot homes.db value -o residuals.svg --kind residuals
    """
    with connect(database) as db:
        written = db.regress.plot(model, path, kind=kind, source=source, thetas=[*map(_numbers, thetas or ())])
    finish({"path": written}, output, lambda screen, _: screen.line(f"Wrote {written}"))


@regress.command()
def show(database: DatabaseArgument, model: ModelName, output: FormatOption = OutputFormat.TEXT) -> None:
    """Show a kept model, as it was fitted.

    \b
    Example:
      unjoin regress show homes.db value
    """
    from unjoin.reports.regression import show_model

    with connect(database) as db:
        found = db.regress.show(model)
    finish(found, output, show_model)


@regress.command("list")
def list_models(database: DatabaseArgument, output: FormatOption = OutputFormat.TEXT) -> None:
    """List the kept models.

    \b
    Example:
      unjoin regress list homes.db
    """
    from unjoin.reports.regression import show_models

    with connect(database) as db:
        models = db.regress.list()
    finish({"models": models}, output, show_models)


@regress.command()
def drop(database: DatabaseArgument, model: ModelName, output: FormatOption = OutputFormat.TEXT) -> None:
    """Remove a kept model, with its view and macro.

    \b
    Example:
      unjoin regress drop homes.db value
    """
    with connect(database) as db:
        name = db.regress.drop(model)
    finish({"dropped": name}, output, lambda screen, _: screen.line(f"Dropped {name}"))


def _aim(formula: str | None, target: str | None) -> str | None:
    if formula is not None and target is not None:
        raise UnjoinError("a formula names the target itself; leave out --target")
    if formula is not None and "~" not in formula:
        raise UnjoinError(f'"{formula}" is not a formula; write one like "y ~ x + z", in quotes')
    return formula or target


def _numbers(text: str) -> list[float]:
    try:
        return [float(part.replace("\N{MINUS SIGN}", "-")) for part in text.split(",")]
    except ValueError:
        raise UnjoinError(f'--theta "{text}" is not a list of numbers; write it like --theta=-3,0.5') from None
