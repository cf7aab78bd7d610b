"""The textbook's decompositions: synthesis for 3NF, and one split after another for the forms above it."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from unjoin.theory.chase import preserves
from unjoin.theory.dependencies import FD, JD, Columns, Redundancy
from unjoin.theory.forms import Form, broken_form, keys, violations
from unjoin.theory.hypergraph import maximal
from unjoin.theory.scheme import Scheme

_MOST_TRIED = 12
"""Violations among which a split is chosen."""


@dataclass(frozen=True)
class Split:
    columns: Columns
    dependency: Redundancy
    parts: tuple[Columns, ...]


@dataclass(frozen=True)
class Synthesis:
    groups: tuple[Columns, ...]
    """One for each left side of the cover."""
    key: Columns | None
    """Added where no group holds a key."""
    parts: tuple[Columns, ...]
    """Those that no other contains."""


def synthesize(scheme: Scheme, cover: Sequence[FD]) -> Synthesis:
    """Parts in 3NF that join without loss and keep every FD (Biskup, Dayal and Bernstein 1979).

    >>> chain = Scheme.of("a, b, c, d", ["a -> b", "b -> c"])
    >>> synthesize(chain, chain.fds).parts
    (('a', 'b'), ('b', 'c'), ('a', 'd'))
    """
    groups, minimal = tuple(scheme.ordered(fd.columns) for fd in cover), keys(scheme)
    added = None if any(set(key) <= set(group) for key in minimal for group in groups) else minimal[0]
    return Synthesis(groups, added, _widest(scheme, (*groups, added or ())))


def split_to(scheme: Scheme, form: Form, cover: Sequence[FD]) -> tuple[tuple[Columns, ...], tuple[Split, ...]]:
    """The parts, and the splits that made them. Each split is on the violation that loses fewest FDs of the cover."""
    done: list[Columns] = []
    waiting, splits = [scheme.columns], []
    while waiting:
        columns = waiting.pop(0)
        found = itertools.islice(breaking(scheme, form, columns), _MOST_TRIED)
        if options := [Split(columns, each, _parts(scheme, columns, each)) for each in found]:
            splits.append(_least_losing(scheme, cover, options, [*done, *waiting]))
            waiting[:0] = splits[-1].parts
        else:
            done.append(columns)
    return _widest(scheme, done), tuple(splits)


def breaking(scheme: Scheme, form: Form, columns: Columns) -> Iterator[Redundancy]:
    """The violations that keep some columns out of a form."""
    minimal, ladder = keys(scheme, columns), list(Form)
    allowed = ladder[: ladder.index(form) + 1]
    return (each for each in violations(scheme, columns) if broken_form(each, minimal) in allowed)


def lost(scheme: Scheme, cover: Iterable[FD], parts: Sequence[Columns]) -> tuple[FD, ...]:
    """As much of each FD as cannot be checked inside single parts."""
    spanning = (fd for fd in cover if not any(set(fd.columns) <= set(part) for part in parts))
    gone = (FD(fd.lhs, tuple(n for n in fd.rhs if not preserves(scheme, parts, FD(fd.lhs, (n,))))) for fd in spanning)
    return tuple(fd for fd in gone if fd.rhs)


def _least_losing(scheme: Scheme, cover: Sequence[FD], options: Sequence[Split], others: Sequence[Columns]) -> Split:
    """FDs go first, so that the decomposition for each form carries on from that for the form below."""
    already, losses = len(lost(scheme, cover, [*others, options[0].columns])), {}
    for split in [each for each in options if isinstance(each.dependency, FD)] or options:
        losses[split] = len(lost(scheme, cover, [*others, *split.parts]))
        if losses[split] == already:
            break
    return min(losses, key=losses.__getitem__)


def _parts(scheme: Scheme, columns: Columns, violation: Redundancy) -> tuple[Columns, ...]:
    if isinstance(violation, FD):
        return scheme.ordered(violation.columns), tuple(name for name in columns if name not in violation.rhs)
    if isinstance(violation, JD):
        return violation.parts
    first, *others = (violation.lhs + block for block in violation.blocks)
    determined = tuple(name for name in columns if name not in violation.columns)
    return tuple(map(scheme.ordered, (first + determined, *others)))


def _widest(scheme: Scheme, parts: Iterable[Columns]) -> tuple[Columns, ...]:
    return tuple(map(scheme.ordered, maximal(parts)))
