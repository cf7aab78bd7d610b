"""Keys and normal forms, of a scheme or of its projection on some columns."""

import itertools
from collections.abc import Iterator, Sequence
from enum import StrEnum

from unjoin.errors import UnjoinError
from unjoin.theory.chase import implies
from unjoin.theory.dependencies import FD, JD, MVD, Columns, Redundancy
from unjoin.theory.hypergraph import cyclic_core, maximal, merged
from unjoin.theory.inference import closure, free_blocks, least_determinant, minimal_cover
from unjoin.theory.scheme import Names, Scheme


class Form(StrEnum):
    FIRST = "1nf"
    SECOND = "2nf"
    THIRD = "3nf"
    BOYCE_CODD = "bcnf"
    FOURTH = "4nf"
    FIFTH = "5nf"


def keys(scheme: Scheme, within: Names | None = None) -> tuple[Columns, ...]:
    """Every minimal key, the shortest first.

    >>> keys(Scheme.of("street, city, zip", ["street, city -> zip", "zip -> city"]))
    (('street', 'city'), ('street', 'zip'))
    """
    found = map(scheme.ordered, _keys_and_antikeys(scheme, _columns(scheme, within))[0])
    return tuple(sorted(found, key=lambda key: (len(key), [scheme.columns.index(name) for name in key])))


def projection(scheme: Scheme, within: Names | None = None) -> tuple[FD, ...]:
    """A minimal cover of the FDs that hold in some columns, those that take an MVD to derive included.

    >>> [str(fd) for fd in projection(Scheme.of("a, b, c", ["a -> b", "b -> c"]), "a, c")]
    ['a -> c']
    """
    columns = _columns(scheme, within)
    found = [FD(fd.lhs, scheme.ordered(columns.intersection(fd.rhs))) for fd in scheme.fds if columns >= set(fd.lhs)]
    if scheme.mvds or scheme.jds or len(columns) < len(scheme.columns):
        for name in scheme.ordered(columns & {name for fd in scheme.fds for name in fd.rhs}):
            sides = _keys_and_antikeys(scheme, columns - {name}, frozenset([name]))[0]
            found += (FD(scheme.ordered(lhs), (name,)) for lhs in sides)
    # A cover keeps the last of the FDs that can stand in for each other, and those should be the stated ones.
    singles = dict.fromkeys(FD(fd.lhs, (name,)) for fd in found for name in fd.rhs)
    return minimal_cover(Scheme(scheme.ordered(columns), tuple(reversed(singles))))[::-1]


def normal_form(scheme: Scheme, within: Names | None = None) -> Form:
    """The highest normal form that the scheme is in. One that states no join dependency is rated up to the fourth.

    >>> normal_form(Scheme.of("street, city, zip", ["street, city -> zip", "zip -> city"])).value
    '3nf'
    """
    ladder, minimal = list(Form), keys(scheme, within)
    broken = (ladder.index(broken_form(each, minimal)) for each in violations(scheme, within))
    return ladder[min(broken, default=len(ladder) - (not scheme.jds)) - 1]


def follows_from_keys(scheme: Scheme, jd: str | JD) -> bool:
    """Whether the keys alone imply a join dependency: its parts can all be joined on superkeys (Fagin 1979).

    >>> follows_from_keys(Scheme.of("a, b, c, d", ["key(a)", "key(b)"]), "join(a, b | a, c | b, d)")
    True
    """
    stated = scheme.dependency(jd)
    if not isinstance(stated, JD):
        raise UnjoinError(f'{stated} is no join dependency; write one like "join(a, b | b, c | a, c)"')
    whole = frozenset(stated.columns)
    return whole in merged(map(frozenset, stated.parts), lambda one, other: whole <= closure(scheme, one & other))


def broken_form(violation: Redundancy, keys: Sequence[Columns]) -> Form:
    """The lowest normal form that forbids a dependency whose left side is no superkey."""
    if isinstance(violation, JD):
        return Form.FIFTH if cyclic_core(violation.parts) else Form.FOURTH
    if isinstance(violation, MVD):
        return Form.FOURTH
    if not set(violation.rhs).difference(violation.lhs, *keys):
        return Form.BOYCE_CODD
    return Form.SECOND if any(set(violation.lhs) < set(key) for key in keys) else Form.THIRD


def violations(scheme: Scheme, within: Names | None = None) -> Iterator[Redundancy]:
    """Dependencies that break a form, those on a stated left side first. Some break each form up to 4NF that any does.

    The last are the stated join dependencies, cut down to the columns, that hold there and that no keys imply.
    """
    columns = _columns(scheme, within)
    stated: tuple[FD | MVD, ...] = (*scheme.fds, *scheme.mvds)
    tried = set()
    for lhs in itertools.chain((frozenset(each.lhs) & columns for each in stated), _suspects(scheme, columns)):
        if lhs in tried:
            continue
        tried.add(lhs)
        blocks = [block & columns for block in free_blocks(scheme, lhs) if block & columns]
        if blocks and (determined := columns.difference(lhs, *blocks)):
            yield FD(scheme.ordered(lhs), scheme.ordered(determined))
        if len(blocks) > 1:
            sides = sorted(map(scheme.ordered, blocks), key=lambda side: scheme.columns.index(side[0]))
            yield MVD(scheme.ordered(lhs), tuple(sides))
    for whole in scheme.jds:
        jd = JD(tuple(map(scheme.ordered, maximal(map(columns.intersection, whole.parts)))))
        if jd.parts and not follows_from_keys(scheme, jd) and implies(scheme, jd):
            yield jd


def _suspects(scheme: Scheme, columns: frozenset[str]) -> Iterator[frozenset[str]]:
    """Left sides among which every kind of violation shows."""
    minimal, antikeys = _keys_and_antikeys(scheme, columns)
    dependent = {name for fd in scheme.fds for name in fd.rhs if name not in fd.lhs}
    for antikey in antikeys:
        for name in scheme.ordered(antikey & dependent):
            if name in closure(scheme, antikey - {name}):
                yield least_determinant(scheme, antikey - {name}, frozenset([name]))
    yield from (key - {name} for key in minimal for name in scheme.ordered(key))
    if scheme.mvds or scheme.jds:
        # In BCNF, an MVD that breaks 4NF cuts every key in two (Date and Fagin 1992).
        for pair in itertools.combinations(scheme.ordered(minimal[0]), 2):
            lhs = columns.difference(pair)
            for name in scheme.ordered(lhs):
                if sum(not block.isdisjoint(pair) for block in free_blocks(scheme, lhs - {name})) == 2:
                    lhs -= {name}
            yield lhs


def _keys_and_antikeys(
    scheme: Scheme, columns: frozenset[str], goal: frozenset[str] | None = None
) -> tuple[list[frozenset[str]], list[frozenset[str]]]:
    """The minimal keys, and the largest column sets that hold none. One that is a superkey holds a new key.

    Given a `goal`, a key is whatever determines that.
    """
    goal = columns if goal is None else goal
    found, antikeys, pending = list[frozenset[str]](), list[frozenset[str]](), [columns]
    while pending:
        if scheme.most_sets and len(found) + len(antikeys) + len(pending) > scheme.most_sets:
            raise UnjoinError(
                f"the search for keys has more than {scheme.most_sets:,} sets of attributes to keep; "
                "of attributes that determine each other, leave out all but one"
            )
        if not goal <= closure(scheme, pending[-1]):
            antikeys.append(pending.pop())
            continue
        key = least_determinant(scheme, pending[-1], goal)
        found.append(key)
        smaller = dict.fromkeys(each - {name} for each in pending if key <= each for name in scheme.ordered(key))
        pending = [each for each in pending if not key <= each]
        pending += [each for each in smaller if not any(each < other for other in (*pending, *antikeys, *smaller))]
    return found, antikeys


def _columns(scheme: Scheme, within: Names | None) -> frozenset[str]:
    return frozenset(scheme.columns) if within is None else scheme.subset(within)
