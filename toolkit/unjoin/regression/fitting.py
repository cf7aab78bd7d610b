"""Fit a model: one sample for each group, one method for all."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from unjoin.regression.estimating import estimate, measured
from unjoin.regression.reading.reader import CodedValue, Reader
from unjoin.regression.reading.samples import Sample, arithmetic
from unjoin.regression.reading.star import find_star
from unjoin.regression.reading.streaming import Held
from unjoin.regression.results import Fit, Levels, Model, NoFit, SkippedGroup
from unjoin.regression.solving.problem import Problem
from unjoin.regression.specification import Procedure
from unjoin.regression.terms.coding import Coding, find_levels, given_fit, terms_of, with_references
from unjoin.regression.terms.design import GROUP_SEPARATOR, ModelDesign
from unjoin.regression.validating import validated
from unjoin.runtime import progress


def fit(design: ModelDesign, procedure: Procedure) -> Model:
    with progress.task("Fitting"), arithmetic():
        fits, skipped, left_out = _Fitting(design, procedure).run()
    return Model(design.specification, procedure.method, fits, left_out, procedure.confidence, design.inputs, skipped)


@dataclass(frozen=True)
class _Fitting:
    design: ModelDesign
    procedure: Procedure

    @cached_property
    def keys(self) -> Sequence[CodedValue]:
        return [CodedValue.of(self.design, variable) for variable in self.design.keys]

    def run(self) -> tuple[tuple[Fit, ...], tuple[SkippedGroup, ...], int]:
        design, specification = self.design, self.design.specification
        if star := find_star(design, self.keys):
            found = with_references(specification, {"": star.levels()})[""]
            with star.sample(terms_of(design, found)) as joined:
                return (self._fit_sample(joined, found),), (), star.rows_left_out(joined.rows)
        levels = with_references(specification, find_levels(design))
        coding = Coding(design, levels.values())
        lines = {label: coding.lines(terms_of(design, found)) for label, found in levels.items()}
        reader = Reader(design, coding.values, specification.intercept, self.keys)
        if design.by:
            with closing(reader.groups(lines)) as samples:
                return *self._fit_groups(samples, levels), reader.rows_left_out
        with reader.whole(lines[""]) as sample:
            return (self._fit_sample(sample, levels[""]),), (), reader.rows_left_out

    def _fit_groups(
        self, samples: Iterable[tuple[str, Sample]], levels: Mapping[str, Levels]
    ) -> tuple[tuple[Fit, ...], tuple[SkippedGroup, ...]]:
        """A group that has no honest answer is set aside with the reason, unless none has one."""
        design, fits, skipped = self.design, {}, {}
        for label, sample in samples:
            group = tuple(label.split(GROUP_SEPARATOR, len(design.by) - 1))
            try:
                fits[label] = replace(self._fit_sample(sample, levels[label]), group=group)
            except NoFit as error:
                skipped[label] = SkippedGroup(group, sample.rows, str(error))
        reasons = tuple(skipped[label] for label in levels if label in skipped)
        if not fits and not reasons:
            raise design.no_rows()
        if not fits:
            where = design.specification.group_name(reasons[0].group)
            raise NoFit(f"no group can be fitted: where {where}, {reasons[0].reason}")
        return tuple(fits[label] for label in levels if label in fits), reasons

    def _fit_sample(self, sample: Sample, levels: Levels) -> Fit:
        design, specification = self.design, self.design.specification
        terms = terms_of(design, levels)
        if self.procedure.theta is not None:
            given = [each.coefficient for each in given_fit(terms, self.procedure.theta, levels).estimates]
            problem = Problem(sample, terms, specification.target, specification.l2, specification.logistic)
            return replace(measured(problem, np.array(given)), levels=levels, notes=design.notes)
        if not sample.rows:
            raise design.no_rows()
        if not design.by and (single := [name for name, found in levels.items() if len(found) == 1]):
            raise NoFit(f"{single[0]} is constant ({levels[single[0]][0]}), so it has no effect; leave it out")
        if not terms:
            raise NoFit("the fixed effects span every term, so nothing is left to fit; add a feature")
        fit_to = partial(estimate, design, terms=terms, procedure=self.procedure, is_part=specification.is_validated)
        if specification.is_validated:
            assert isinstance(sample, Held)
            fitted = validated(sample, specification, fit_to)
        else:
            fitted = fit_to(sample)
        effects = {}
        for variable, key, values in zip(design.absorbed, self.keys, fitted.predictor.effects, strict=False):
            assert key.codebook
            codes = np.flatnonzero(np.isfinite(values))
            effects[variable.name] = dict(zip(key.codebook.labels(codes), values[codes].tolist(), strict=True))
        return replace(fitted.fit, levels=levels, effects=effects, notes=design.notes + fitted.fit.notes)
