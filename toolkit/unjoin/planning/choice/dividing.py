"""Top-down division: split a piece, then judge what lies within each new piece on that piece's own rows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from unjoin.discovery.determinants import Determinant, Determinants, Names
from unjoin.discovery.evidence import Evidence, fd_evidence, mvd_evidence
from unjoin.discovery.identifiers import alternate_keys, supported_key
from unjoin.discovery.products import Product, products
from unjoin.discovery.relation import Relation
from unjoin.discovery.shapes import Shape
from unjoin.discovery.supported import fd_of, mvd_of
from unjoin.planning.choice.records import records_in
from unjoin.planning.choice.rules import Bond, Rules
from unjoin.planning.choice.violations import violating_fds, violating_mvds
from unjoin.planning.outline import Piece, SetAside, Split
from unjoin.schema import Role
from unjoin.text import counted, listed
from unjoin.theory.dependencies import FD, MVD, Columns

_REJECTED = "it was rejected"


@dataclass
class Division:
    pieces: list[Piece] = field(default_factory=list)
    splits: list[Split] = field(default_factory=list)
    set_aside: list[SetAside] = field(default_factory=list)


@dataclass(frozen=True)
class _Extraction:
    fd: FD
    evidence: Evidence
    assumed: bool
    entity: Piece
    within: Division


def divide(distinct: Relation, rows: int, rules: Rules) -> Division:
    """Divide a table of `rows` rows, given its distinct ones."""
    key = rules.primary_key or next(iter(rules.keys), ())
    return _Part(distinct, rules, Role.MAIN, key, rows - distinct.rows, rules.recorded).divided()


class _Part:
    """A piece being divided. Taking an entity out leaves its rows as they are, so one relation serves throughout."""

    def __init__(self, relation: Relation, rules: Rules, role: Role, key: Columns, duplicates: int, fixed: Names) -> None:
        self.relation = relation
        self.rules = rules
        self.traits = rules.traits
        self.role = role
        self.key = key
        self.duplicates = duplicates
        self.fixed = fixed
        """Columns that neither leave nor identify anything, unless every dependency must split."""
        self.columns = frozenset(relation.names)
        self.search = Determinants(relation, rules.traits)
        self.extractions: list[_Extraction] = []
        self.set_aside: list[SetAside] = []
        self.references: list[Columns] = []

    def divided(self) -> Division:
        # An MVD goes first: after the FDs of both its sides, a link table as long as the product would remain.
        product = self._assumed_product() or self._supported_product()
        if not product:
            self._extract_assumed()
            self._extract_supported()
            if self.extractions:
                product = self._assumed_product()
        if not product and self.rules.guidance.strict:
            self._extract_violations()
            product = self._violating_product()
        if product:
            self._extract_common(product)
        return self._factored(product) if product else self._finished()

    # Entities

    def _extract_assumed(self) -> None:
        fds = [fd for fd in self.rules.guidance.assume if isinstance(fd, FD)]
        for fd in sorted(fds, key=lambda fd: (-len(_implied(fd.lhs, fds)), len(fd.lhs))):
            lhs = frozenset(fd.lhs)
            moving = (_implied(fd.lhs, fds) & self.columns) - lhs
            known_keys = [self.key, *self.rules.keys]
            if not lhs <= self.columns or moving.isdisjoint(fd.rhs) or any(k and lhs.issuperset(k) for k in known_keys):
                continue
            if (judged := self.search.judge(lhs) if lhs else None) and not judged.doubt:
                moving |= self._allowed(judged.only(self.columns - self.fixed)).dependents
            moving = self._movable(lhs, moving)
            if moving and lhs | moving != self.columns:
                self._extract(lhs, moving, assumed=True)

    def _extract_supported(self) -> None:
        while found := self.search.outermost(self.columns - self.fixed, self._allowed):
            before, fixed = self.columns, self.fixed
            contested = self._contested(found)
            for determinant in found:
                one = self._allowed(determinant.only(self.columns - self.fixed - contested))
                if one.lhs <= self.columns - self.fixed and one.dependents and not one.doubt:
                    moving = self._movable(one.lhs, one.dependents | self._enclosed(one))
                    self._extract(one.lhs, moving, one)
            self.fixed |= contested
            expected = before.difference(*(one.dependents for one in found))
            if self.columns - self.fixed <= expected or (self.columns, self.fixed) == (before, fixed):
                break
        for doubted in self.search.doubted.values():
            one = doubted.only(self.columns)
            if one.lhs <= self.columns and one.dependents and one.doubt and one.evidence.surprise >= 1:
                self.set_aside.append(SetAside(fd_of(one), one.evidence, one.doubt))

    def _contested(self, found: list[Determinant]) -> Names:
        """A measurement that two unrelated entities both determine is a fact of neither."""
        contested: set[str] = set()
        for one in found:
            rivals = (other for other in found if other is not one)
            shared = {name for other in rivals for name in other.dependents & one.dependents}
            shared = {name for name in shared if self.traits.shapes[name] in (Shape.MEASUREMENT, Shape.FLAG)}
            if shared:
                part = one.only(shared)
                self.set_aside.append(SetAside(fd_of(part), part.evidence, "unrelated columns determine it too"))
            contested |= shared
        return frozenset(contested)

    def _enclosed(self, one: Determinant) -> Names:
        """The constant and nearly constant columns that stand between an entity's attributes go with them."""
        silent = (one.determined - one.dependents | self.traits.constant | self.traits.empty) - self.fixed
        enclosed: set[str] = set()
        waiting: list[str] | None = None
        for name in self.traits.shapes:
            if name in one.dependents:
                enclosed.update(waiting or ())
                waiting = []
            elif name not in silent:
                waiting = None
            elif waiting is not None:
                waiting.append(name)
        return self.columns & enclosed

    def _allowed(self, one: Determinant) -> Determinant:
        return one.only(self._movable(one.lhs, one.dependents))

    def _movable(self, lhs: Names, wanted: Names) -> Names:
        """What is left of some dependents once the rejected and the bound have been set aside."""
        moving = self._without(lhs, wanted, self.rules.rejected(self.relation, lhs), _REJECTED)
        bonds = [bond for bond in self._bonds() if bond.columns <= self.columns]
        while cut := next((b for b in bonds if b.columns & moving and not b.columns <= lhs | moving), None):
            moving = self._without(lhs, moving, cut.columns, cut.reason)
        return moving

    def _without(self, lhs: Names, moving: Names, staying: Names, reason: str) -> Names:
        if held := moving & staying:
            self.set_aside.append(SetAside(self._fd(lhs, held), self._evidence(lhs, held), reason, blocked=True))
        return moving - staying

    def _bonds(self) -> Iterator[Bond]:
        yield from self.rules.bonds
        if self.duplicates or not self.rules.guidance.strict or not self._forcing:
            yield Bond(frozenset(self.key), f"{listed(self.key)} are the key", implied_by_factors=True)
            for key in self.references:
                yield Bond(frozenset(key), f"the key {listed(key)} of another new table is needed whole")

    _forcing = False

    def _extract(self, lhs: Names, moving: Names, judged: Determinant | None = None, *, assumed: bool = False) -> None:
        key = self.traits.ordered(lhs)
        relation = self.relation.project(self.relation.positions(lhs | moving))
        within = _Part(relation, self.rules, Role.ENTITY, key, 0, self.fixed).within(self).divided()
        if judged and not self._forcing:
            own = frozenset(within.pieces[0].columns)
            records = records_in(self.traits, key, own, relation.rows, lhs | moving)
            if records and (rest := self._movable(lhs, moving - records)) == moving - records:
                reason = "it is a copy of another column, and may be a record of the past"
                self.set_aside.append(SetAside(self._fd(lhs, records), judged.only(records).evidence, reason))
                self.fixed |= records
                self._extract(lhs, rest, judged)
                return
        evidence = judged.only(moving).evidence if judged else self._evidence(lhs, moving)
        entity = Piece(relation.names, key, Role.ENTITY, relation.rows)
        self.extractions.append(_Extraction(self._fd(lhs, moving), evidence, assumed, entity, within))
        self.references.append(key)
        self.columns -= moving

    def within(self, parent: "_Part") -> "_Part":
        self.keeps_duplicates = parent.keeps_duplicates or bool(parent.duplicates)
        return self

    keeps_duplicates = False

    def _extract_violations(self) -> None:
        self._forcing = True
        while violation := next(self._violations(), None):
            self._extract(*violation)

    def _violations(self) -> Iterator[tuple[Names, Names]]:
        for lhs, determined in violating_fds(self._remainder(), self.traits):
            if not lhs and self._keeps_duplicates:
                self._without(lhs, determined, determined, self._duplicates_reason)
            elif moving := self._movable(lhs, determined):
                yield lhs, moving

    # Products

    def _assumed_product(self) -> Product | None:
        for mvd in self.rules.guidance.assume:
            if isinstance(mvd, MVD) and self.columns.issuperset(mvd.lhs):
                whole = mvd.spelled_out(self.traits.shapes)
                blocks = tuple(filter(None, (self.columns.intersection(block) for block in whole.blocks)))
                lhs = self.relation.positions(mvd.lhs)
                if len(blocks) < 2 or self.role == Role.ENTITY:
                    continue
                evidence = mvd_evidence(self.relation, lhs, map(self.relation.positions, blocks))
                product = Product(frozenset(mvd.lhs), blocks, evidence, None)
                unnamed = self.columns.difference(whole.columns, self.relation.named(self.relation.closure(lhs)))
                if unnamed:
                    self._block(product, f"it leaves out {listed(self.traits.ordered(unnamed), 3)}")
                elif allowed := self._allowed_product(product):
                    self.assumed = True
                    return allowed
        return None

    assumed = False

    def _supported_product(self) -> Product | None:
        if self.role == Role.ENTITY or not self.rules.guidance.use_mvds:
            return None
        for product in products(self.relation, self.traits, self.columns):
            if product.doubt:
                self.set_aside.append(SetAside(mvd_of(product, self.traits), product.evidence, product.doubt))
            elif allowed := self._allowed_product(product):
                return allowed
        return None

    def _violating_product(self) -> Product | None:
        if not self.rules.guidance.use_mvds:
            return None
        found = violating_mvds(self._remainder())
        if self._keeps_duplicates:
            found = iter(filter(None, [next(found, None)]))
        return next(filter(None, map(self._allowed_product, found)), None)

    def _allowed_product(self, product: Product) -> Product | None:
        """Merge the blocks that a bond spans."""
        if self.rules.rejects_product(self.relation, product):
            return self._block(product, _REJECTED)
        blocks = list(product.blocks)
        for bond in self._bonds():
            if bond.columns <= self.columns and not (bond.implied_by_factors and product.lhs <= bond.columns):
                spanned = [block for block in blocks if block & bond.columns]
                if len(spanned) == len(blocks):
                    return self._block(product, bond.reason)
                if spanned:
                    merged = (bond.columns - product.lhs).union(*spanned)
                    blocks = [merged if block is spanned[0] else block for block in blocks if block not in spanned[1:]]
        if self._keeps_duplicates:
            return self._block(product, self._duplicates_reason)
        return replace(product, blocks=tuple(blocks))

    def _block(self, product: Product, reason: str) -> None:
        self.set_aside.append(SetAside(mvd_of(product, self.traits), product.evidence, reason, blocked=True))

    def _extract_common(self, product: Product) -> None:
        """An MVD shows its left side to be an entity, so what that determines needs no evidence of its own."""
        common = self.columns.difference(product.lhs, *product.blocks, self.fixed)
        if product.lhs and (moving := common - self.traits.constant - self.traits.empty):
            judged = self.search.judge(product.lhs)
            if judged:
                moving |= self._enclosed(replace(judged, dependents=moving))
            if moving := self._movable(product.lhs, moving):
                self._extract(product.lhs, moving, judged)

    def _factored(self, product: Product) -> Division:
        blocks = [set(block) for block in product.blocks]
        position = self.traits.position
        loose = self.columns.difference(product.lhs, *blocks)
        for name in self.traits.ordered(loose):
            bound = {other for bond in self.rules.bonds if name in bond.columns for other in bond.columns}
            distance = lambda block: (bound.isdisjoint(block), min(abs(position[name] - position[o]) for o in block))
            min(blocks, key=distance).add(name)
        factors, divisions = [], []
        for block in blocks:
            relation = self.relation.project(self.relation.positions(product.lhs | block))
            key = next((k for k in self.rules.keys if product.lhs <= set(k) <= self.columns), ())
            part = _Part(relation, self.rules, Role.FACTOR, tuple(n for n in key if n in relation.names), 0, self.fixed)
            part.references = [*self.references, self.traits.ordered(product.lhs)]
            divisions.append(part.divided())
            key = self.traits.ordered({n for p in divisions[-1].pieces if p.role == Role.FACTOR for n in p.key})
            factors.append(Piece(relation.names, key, Role.FACTOR, relation.rows))
        whole = self._piece(self.columns, self.key)
        mvd = MVD(self.traits.ordered(product.lhs), tuple(map(self.traits.ordered, blocks)))
        split = Split(mvd, product.evidence, whole, tuple(factors), self.assumed)
        return self._assembled(whole, Division(splits=[split]), divisions)

    # Results

    def _finished(self) -> Division:
        key = self.key if self.columns.issuperset(self.key) else ()
        if not key and not self.duplicates:
            references = frozenset(name for reference in self.references for name in reference)
            key = supported_key(self.relation, self.traits, self.columns, references)
        if not key and self.role != Role.MAIN:
            key = self.traits.ordered(self.columns)
        piece = self._piece(self.columns, key)
        if self.role == Role.ENTITY:
            piece = replace(piece, alternate_keys=alternate_keys(self.relation, self.traits, key, self.columns))
        return self._assembled(piece, Division(pieces=[piece]), [])

    def _assembled(self, remainder: Piece, division: Division, factors: list[Division]) -> Division:
        columns = frozenset(self.relation.names)
        splits = []
        for step in self.extractions:
            before, columns = columns, columns.difference(step.fd.rhs)
            after = (self._piece(columns, remainder.key), step.entity)
            splits.append(Split(step.fd, step.evidence, self._piece(before, remainder.key), after, step.assumed))
            splits.extend(step.within.splits)
        division.splits[:0] = splits
        division.set_aside.extend(self.set_aside)
        for factor in factors:
            division.splits.extend(factor.splits)
        for inner in (*factors, *(step.within for step in self.extractions)):
            division.pieces.extend(inner.pieces)
            division.set_aside.extend(inner.set_aside)
        return division

    @property
    def _keeps_duplicates(self) -> bool:
        return self.keeps_duplicates or bool(self.duplicates)

    @property
    def _duplicates_reason(self) -> str:
        return "the table has duplicate rows, which this split cannot keep; --drop-duplicates gives them up"

    def _remainder(self) -> Relation:
        return self.relation.project(self.relation.positions(self.columns))

    def _piece(self, columns: Names, key: Columns) -> Piece:
        return Piece(self.traits.ordered(columns), key, self.role, self.relation.rows + self.duplicates)

    def _fd(self, lhs: Names, rhs: Names) -> FD:
        return FD(self.traits.ordered(lhs), self.traits.ordered(rhs))

    def _evidence(self, lhs: Names, rhs: Names) -> Evidence:
        return fd_evidence(self.relation, self.relation.positions(lhs), self.relation.positions(rhs))


def _implied(lhs: Iterable[str], fds: list[FD]) -> Names:
    closure = frozenset(lhs)
    while (wider := closure.union(*(fd.rhs for fd in fds if closure.issuperset(fd.lhs)))) != closure:
        closure = wider
    return closure
