"""The parts of a join dependency as a hypergraph: what connects, and what lies on a cycle."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)


def maximal(parts: Iterable[Iterable[Node]]) -> list[frozenset[Node]]:
    """The parts that no other contains, in their order. The rest add nothing to a join."""
    sets = list(dict.fromkeys(map(frozenset, parts)))
    return [part for part in sets if part and not any(part < other for other in sets)]


def shared(parts: Iterable[Iterable[Node]]) -> frozenset[Node]:
    """The columns on which the parts join."""
    return frozenset(node for node, times in Counter(node for part in parts for node in part).items() if times > 1)


def components(parts: Iterable[Iterable[Node]], among: frozenset[Node]) -> list[frozenset[Node]]:
    """The sets into which the parts connect some columns. Given all the others, a join leaves these independent."""
    found: list[frozenset[Node]] = []
    for part in filter(None, map(among.intersection, parts)):
        touching = [each for each in found if each & part]
        found = [*(each for each in found if each not in touching), part.union(*touching)]
    return found


def cyclic_core(parts: Iterable[Iterable[Node]]) -> list[frozenset[Node]]:
    """What is left of the parts once every ear is cut off (Graham 1979). Nothing, where some MVDs say the same.

    >>> [sorted(part) for part in cyclic_core(["abx", "bc", "ac", "cy"])], cyclic_core(["ab", "bc", "cd"])
    ([['a', 'b'], ['b', 'c'], ['a', 'c']], [])
    """
    core = maximal(parts)
    while core != (trimmed := maximal(map(shared(core).intersection, core))):
        core = trimmed
    return core


def merged(
    parts: Iterable[frozenset[Node]], can_merge: Callable[[frozenset[Node], frozenset[Node]], bool]
) -> list[frozenset[Node]]:
    """The parts, with any two that can be merged replaced by their union, until no two can."""
    done: list[frozenset[Node]] = []
    waiting = list(parts)
    while waiting:
        part = waiting.pop()
        if (other := next((other for other in done if can_merge(part, other)), None)) is None:
            done.append(part)
        else:
            done.remove(other)
            waiting.append(part | other)
    return done
