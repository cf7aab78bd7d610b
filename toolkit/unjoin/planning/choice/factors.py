"""The MVD on which to split a piece, if there is one."""

from collections.abc import Iterator
from dataclasses import replace

from unjoin.discovery.complete.cover import mvd_cover
from unjoin.discovery.evidence import mvd_evidence
from unjoin.discovery.ranked.judgement import Names
from unjoin.discovery.ranked.products import Product, products
from unjoin.discovery.ranked.supported import mvd_of
from unjoin.planning.choice.remainder import DUPLICATES, REJECTED, Remainder
from unjoin.planning.choice.rules import Inseparable
from unjoin.planning.outline import SetAside
from unjoin.schema import Role
from unjoin.text import listed
from unjoin.theory.dependencies import FD, MVD


def assumed_product(rest: Remainder) -> Product | None:
    """An embedded MVD applies only once the columns that it leaves out have gone."""
    relation = rest.relation
    for mvd in rest.rules.guidance.assume:
        if not isinstance(mvd, MVD) or not rest.columns.issuperset(mvd.lhs):
            continue
        whole = mvd.spelled_out(rest.traits.shapes)
        lhs = relation.positions(mvd.lhs)
        varying = rest.columns.difference(relation.named(relation.closure(lhs)))
        blocks = tuple(filter(None, (varying.intersection(block) for block in whole.blocks)))
        if len(blocks) < 2:
            # The rows make it an FD, but the user knows better.
            blocks = tuple(filter(None, (rest.columns.intersection(block) for block in whole.blocks)))
        if len(blocks) < 2:
            continue
        product = Product(
            frozenset(mvd.lhs), blocks, mvd_evidence(relation, lhs, map(relation.positions, blocks)), None
        )
        if unnamed := varying.difference(whole.columns):
            _block(rest, product, f"it leaves out {listed(rest.traits.ordered(unnamed), 3)}")
        elif allowed := _allowed(rest, product, forced=True):
            return allowed
    return None


def supported_product(rest: Remainder) -> Product | None:
    """An entity has none: its attributes depend on the whole key."""
    if rest.role == Role.ENTITY or not rest.rules.guidance.use_mvds:
        return None
    for product in products(rest.relation, rest.traits, rest.columns):
        if product.doubt:
            rest.set_aside.append(SetAside(mvd_of(product, rest.traits), product.evidence, product.doubt))
        elif allowed := _allowed(rest, product, forced=False):
            return allowed
    return None


def violating_product(rest: Remainder) -> Product | None:
    """Any MVD that keeps the piece from 4NF, coincidences included."""
    for product in _violations(rest) if rest.rules.guidance.use_mvds else ():
        if (allowed := _allowed(rest, product, forced=True)) or rest.rules.duplicates:
            return allowed
    return None


def _violations(rest: Remainder) -> Iterator[Product]:
    """The whole cover is sought only if the first MVD will not do."""
    relation = rest.projection(rest.columns)
    for first_only in (True, False):
        cover = mvd_cover(relation, first_only=first_only)
        for basis in cover.bases:
            blocks = tuple(frozenset(relation.named(block)) for block in basis.blocks)
            yield Product(
                frozenset(relation.named(basis.lhs)), blocks, mvd_evidence(relation, basis.lhs, basis.blocks), None
            )
        if not cover.bases:
            break
    if cover.unsearched:
        columns = listed(relation.names, 3)
        rest.notes.append(f"The table of {columns} is not shown to be in 4NF: it is too wide to try every MVD.")


def _allowed(rest: Remainder, product: Product, *, forced: bool) -> Product | None:
    blocks, obstacle = _bonded_blocks(rest, product, forced=forced)
    if rest.rules.rejects_product(rest.relation, product):
        obstacle = REJECTED
    elif rest.rules.duplicates:
        obstacle = obstacle or DUPLICATES
    if obstacle:
        _block(rest, product, obstacle)
        return None
    return replace(product, blocks=tuple(sorted(blocks, key=lambda b: min(map(rest.traits.position.__getitem__, b)))))


def _bonded_blocks(rest: Remainder, product: Product, *, forced: bool) -> tuple[list[Names], str | None]:
    """Merge the blocks that an inseparable set spans. Where one spans them all, give its reason too."""
    inseparable = list(rest.inseparable(forced=forced))
    for fd in () if forced else rest.rules.guidance.assume:
        if isinstance(fd, FD) and rest.columns.issuperset(fd.columns):
            inseparable.append(Inseparable(frozenset(fd.columns), f"the assumed {fd} needs its columns in one table"))
    blocks = list(product.blocks)
    for needed in inseparable:
        spanned = [block for block in blocks if block & needed.columns]
        if spanned and not (needed.implied_by_factors and product.lhs <= needed.columns):
            if len(spanned) == len(blocks):
                return blocks, needed.reason
            blocks = [frozenset().union(*spanned), *(block for block in blocks if block not in spanned)]
    return blocks, None


def _block(rest: Remainder, product: Product, reason: str) -> None:
    rest.set_aside.append(SetAside(mvd_of(product, rest.traits), product.evidence, reason, blocked=True))


def all_blocks(rest: Remainder, product: Product) -> list[Names]:
    """Add each determined column that is still here to the blocks that need it, or else to the nearest."""
    blocks = list(product.blocks)
    loose = rest.columns.difference(product.lhs, *blocks)
    inseparable = [needed.columns for needed in rest.rules.inseparable if needed.columns <= rest.columns]
    position = rest.traits.position
    for name in rest.traits.ordered(loose):
        bound = frozenset([name]).union(*(needed for needed in inseparable if name in needed))
        distances = [min(abs(position[name] - position[other]) for other in block) for block in blocks]
        needing = [i for i, block in enumerate(blocks) if block & bound]
        for i in needing or [distances.index(min(distances))]:
            blocks[i] |= bound & loose
    return blocks
