"""How each kind of result is shown in Python: in a line, as the terminal's text or a notebook's HTML, and as tables."""

import io
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from unjoin.audit.findings import Audit
from unjoin.checks import CheckResult, Verification
from unjoin.checks.inspection import Inspection
from unjoin.discovery import Discovery
from unjoin.exports.models import Models
from unjoin.migration import Normalized, Outcome, Plan, Status
from unjoin.migration.items import items_of
from unjoin.planning.assumptions import Assumptions
from unjoin.regression.results import Cost, Evaluation, Model, Predictions
from unjoin.repair.corrections import Repair
from unjoin.reports import (
    audit,
    checks,
    discovery,
    frames,
    inspection,
    migration,
    plan,
    reading,
    regression,
    repair,
    theory,
)
from unjoin.reports.frames import Frames, arrow, listing
from unjoin.reports.notebook import Notebook
from unjoin.reports.terminal import Screen
from unjoin.results import Result, Results
from unjoin.sources.report import Reading
from unjoin.text import counted, listed
from unjoin.text.words import plural
from unjoin.theory import Analysis

_LONGEST_SUMMARY = 200


@dataclass(frozen=True)
class Rendering:
    summary: Callable[[Any], str]
    show: Callable[[Screen, Any], None]
    tables: Callable[[Any], Frames]


@dataclass(frozen=True)
class Shown:
    result: Result
    name: str
    kind: Rendering

    @property
    def summary(self) -> str:
        text = f"{self.name}: {self.kind.summary(self.result)}"
        return text if len(text) <= _LONGEST_SUMMARY else f"{text[: _LONGEST_SUMMARY - 3]}..."

    @property
    def tables(self) -> Frames:
        return self.kind.tables(self.result)

    def text(self) -> str:
        self.kind.show(Screen(text := io.StringIO(), width=80), self.result)
        return text.getvalue().rstrip("\n")

    def html(self) -> str:
        self.kind.show(notebook := Notebook(), self.result)
        return notebook.html()


def display_of(result: Result) -> Shown:
    if isinstance(result, Results):
        kind = _MODELS if result and isinstance(result[0], Model) else _LINKS if result else _NOTHING
        return Shown(result, Results.__name__, kind)
    known = next(each for each in type(result).__mro__ if each in _KINDS)
    return Shown(result, known.__name__, _KINDS[known])


def _plan(found: Plan) -> str:
    kinds = Counter(item.kind for each in found.plans for item in items_of(found, each))
    changes = listed(counted(count, kind, plural(kind)) for kind, count in kinds.items())
    return f"{found.engine.label}, {counted(len(found.plans), 'table')} to change{f' ({changes})' * bool(changes)}"


def _discovery(found: Discovery) -> str:
    lists: dict[str, Any] = {"key": found.keys, "FD": found.fds, "MVD": found.mvds, "FK": found.foreign_keys}
    counts = (counted(len(own), noun) for noun, own in lists.items() if noun.lower() in found.kinds)
    return f"{found.table}, {listed(counts)}"


def _verification(found: Verification) -> str:
    differing = [each.table for each in found.tables if not each.identical]
    if differing:
        return f"not identical in {listed(differing, 3)}"
    return f"identical, {counted(sum(each.rows for each in found.tables), 'row')}"


def _model(model: Model) -> str:
    asked = model.specification
    formula = asked.formula or f"{asked.target} ~ {listed(asked.features, 4) or 1}"
    groups = f" in {counted(len(model.fits), 'group')}" * bool(asked.by)
    return f"{'logistic' if asked.logistic else 'linear'}, {formula}, {counted(model.rows, 'row')}{groups}"


def _states(found: Outcome | Status) -> str:
    states = listed((f"{each.name} is {each.state.value}" for each in found.migrations), 3)
    return (states or "nothing to do") + " (a dry run)" * (isinstance(found, Outcome) and found.dry_run)


def _cost(cost: Cost) -> Frames:
    terms = [{"term": name, "coefficient": value} for name, value in cost.coefficients.items()]
    return ({"working": partial(arrow, cost.table)} if cost.table else {}) | {"coefficients": partial(arrow, terms)}


def _reading(found: Reading) -> Frames:
    return {
        "columns": frames.within(found.tables, "table", "columns", "name type how odd doubt"),
        "tables": listing(found.tables, "table format rows origins"),
    }


def _status(found: Status) -> Frames:
    breaches = (breach for each in found.migrations for breach in each.breaches)
    examples: Frames = {f"{each.table}: {each.rule}": partial(arrow, each.examples) for each in breaches}
    return {"migrations": listing(found.migrations, "name state contradictions behind interrupted")} | examples


_KINDS: dict[type, Rendering] = {
    Audit: Rendering(
        lambda a: f"{a.database}, {audit.verdict(a).removesuffix('.')}", audit.show_audit, frames.of_audit
    ),
    Plan: Rendering(_plan, plan.show_plan, frames.of_plan),
    Normalized: Rendering(
        lambda done: f"{done.output}, {counted(done.rows_verified, 'row')} verified",
        plan.show_normalized,
        frames.of_normalized,
    ),
    CheckResult: Rendering(
        lambda found: f"{found.dependency} {'holds' if found.holds else 'fails'} in {found.table}",
        checks.show_check,
        frames.of_check,
    ),
    Assumptions: Rendering(
        lambda found: f"{sum(each.holds for each in found.results)} of {len(found.results)} hold",
        checks.show_assumptions,
        lambda found: {"results": listing(found.results, "table dependency holds conflicting_rows missing_rows")},
    ),
    Verification: Rendering(_verification, checks.show_verification, frames.of_verification),
    Inspection: Rendering(
        lambda found: f"{found.database}, {counted(len(found.tables), 'table')}, {counted(len(found.views), 'view')}",
        inspection.show_inspection,
        frames.of_inspection,
    ),
    Discovery: Rendering(_discovery, partial(discovery.show_discovery, everything=True), frames.of_discovery),
    Reading: Rendering(lambda found: listed((each.table for each in found.tables), 5), reading.show_reading, _reading),
    Outcome: Rendering(
        _states,
        migration.show_outcome,
        lambda done: {"migrations": listing(done.migrations, "name state seconds sources new_tables")},
    ),
    Status: Rendering(_states, migration.show_status, _status),
    Repair: Rendering(
        lambda found: f"{found.database}, {counted(found.cells, 'cell')} to correct",
        partial(repair.show_repair, everything=True),
        frames.of_repair,
    ),
    Models: Rendering(
        lambda found: f"{found.style}, {counted(len(found.text.splitlines()), 'line')}",
        lambda screen, found: screen.code(found.text.rstrip()),
        lambda found: {"text": partial(arrow, [{"style": found.style, "text": found.text}])},
    ),
    Model: Rendering(_model, regression.show_model, frames.of_model),
    Cost: Rendering(lambda cost: f"J = {cost.cost:.12g}, {counted(cost.rows, 'row')}", regression.show_cost, _cost),
    Evaluation: Rendering(
        lambda found: f"J = {found.cost:.6g} on {counted(found.rows, 'row')}",
        regression.show_evaluation,
        frames.of_evaluation,
    ),
    Predictions: Rendering(
        lambda found: counted(len(found.rows), "row") + ", cut short" * (not found.complete),
        regression.show_predictions,
        lambda found: {"predictions": lambda: arrow(found.rows, () if found.rows else found.essentials)},
    ),
    Analysis: Rendering(
        lambda found: f"{counted(len(found.scheme.columns), 'attribute')} in {found.form.upper()}",
        theory.show_analysis,
        frames.of_analysis,
    ),
}
_LINKS = Rendering(
    lambda found: counted(len(found), "likely foreign key"),
    lambda screen, found: discovery.show_foreign_keys(screen, {"foreign_keys": found}),
    lambda found: {"foreign_keys": frames.foreign_keys(found)},
)
_MODELS = Rendering(
    lambda models: counted(len(models), "model"),
    lambda screen, models: regression.show_models(screen, {"models": models}),
    lambda models: {"models": listing(models, "name source target features logistic rows cost")},
)
_NOTHING = Rendering(lambda _: "none", lambda screen, _: screen.line("None."), lambda _: {"none": partial(arrow, ())})
