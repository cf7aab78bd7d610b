"""All that a course asks of one scheme, with the working."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from unjoin.documents import HIDDEN, fields
from unjoin.errors import UnjoinError
from unjoin.results import Result
from unjoin.text import listed, several
from unjoin.theory import textbook
from unjoin.theory.chase import Chase, chase, implies, is_lossless
from unjoin.theory.decompose import Split, Synthesis, breaking, lost, split_to, synthesize
from unjoin.theory.dependencies import FD, JD, MVD, Columns, Dependency, Redundancy
from unjoin.theory.forms import Form, keys, normal_form, projection
from unjoin.theory.inference import Cover, closure, cover_of, dependency_basis
from unjoin.theory.scheme import Names, Scheme

MOST_ATTRIBUTES, MOST_DEPENDENCIES, MOST_SETS = 40, 100, 500
FORMS = (Form.THIRD, Form.BOYCE_CODD, Form.FOURTH, Form.FIFTH)


@dataclass(frozen=True)
class Closure:
    of: Columns
    closure: Columns
    is_superkey: bool
    basis: tuple[Columns, ...]
    """The dependency basis."""
    steps: tuple[tuple[FD | None, Columns], ...] = field(metadata=HIDDEN)
    """Each FD in turn, and what it adds. None stands for what takes the MVDs and join dependencies too."""


@dataclass(frozen=True)
class Subscheme:
    """One part of a decomposition."""

    columns: Columns
    keys: tuple[Columns, ...]
    fds: tuple[FD, ...]
    form: Form

    def to_document(self) -> dict[str, Any]:
        return fields(self) | {"fds": [*map(str, self.fds)]}


@dataclass(frozen=True)
class Decomposed:
    form: Form | None
    """The form aimed at. None for parts that the user gave."""
    parts: tuple[Subscheme, ...]
    is_lossless: bool
    lost: tuple[FD, ...]
    """The FDs of the cover that cannot be checked inside single parts."""
    splits: tuple[Split, ...] = field(default=(), metadata=HIDDEN)
    synthesis: Synthesis | None = field(default=None, metadata=HIDDEN)

    def to_document(self) -> dict[str, Any]:
        return fields(self) | {"lost": [*map(str, self.lost)]}


@dataclass(frozen=True)
class Answer:
    dependency: Dependency
    follows: bool
    working: Closure | tuple[Columns, ...] = field(metadata=HIDDEN)
    """The closure of its left side, or the parts to chase."""

    def to_document(self) -> dict[str, Any]:
        return fields(self) | {"dependency": str(self.dependency)}


@dataclass(frozen=True, repr=False)
class Analysis(Result):
    scheme: Scheme
    closures: tuple[Closure, ...]
    keys: tuple[Columns, ...]
    prime: Columns
    cover: Cover
    derived: tuple[FD, ...]
    """The FDs that follow only with the help of the MVDs and join dependencies. The cover has them too."""
    form: Form
    breaks: tuple[tuple[Form, Redundancy], ...]
    """Each form that it is not in, with a dependency that breaks it."""
    decompositions: tuple[Decomposed, ...]
    answers: tuple[Answer, ...] = ()
    given: Decomposed | None = None

    @property
    def is_yes(self) -> bool:
        """Whether each dependency that was asked about follows, and the parts that were given join without loss."""
        return all(each.follows for each in self.answers) and (self.given is None or self.given.is_lossless)

    def chase(self, parts: Iterable[Columns]) -> Chase:
        return chase(self.scheme, parts)

    def to_document(self) -> dict[str, Any]:
        return {
            "format": 1,
            "attributes": self.scheme.columns,
            "dependencies": [*map(str, self.scheme.dependencies)],
            "closures": self.closures,
            "keys": self.keys,
            "prime": self.prime,
            "cover": [*map(str, self.cover.fds)],
            "form": self.form,
            "breaks": {form.value: str(dependency) for form, dependency in self.breaks},
            "decompositions": self.decompositions,
            "implies": self.answers,
            "parts": self.given,
        }


def analyze(
    attributes: Names,
    *dependencies: str | Dependency,
    forms: Iterable[str] = (),
    closures: Iterable[Names] = (),
    implied: Iterable[str | Dependency] = (),
    parts: str | Iterable[Names] | None = None,
) -> Analysis:
    """Closures, keys, a minimal cover, the normal form and decompositions, in unjoin's notation or a textbook's.

    >>> found = analyze("ABCDE", "A->BC, CD->E, B->D, E->A")
    >>> found.keys, found.form.value, str(found.breaks[0][1])
    ((('A',), ('E',), ('B', 'C'), ('C', 'D')), '3nf', 'B -> D')
    """
    scheme = _scheme(attributes, dependencies)
    columns, minimal, functional = scheme.columns, keys(scheme), Scheme(scheme.columns, scheme.fds)
    derived = tuple(fd for fd in projection(scheme) if not implies(functional, fd))
    cover = cover_of(Scheme(columns, scheme.fds + derived))
    stated: tuple[FD | MVD, ...] = (*scheme.fds, *scheme.mvds)
    sides = [textbook.read_names(columns, each) for each in several(closures)]
    sides = sides or [scheme.ordered(each.lhs) for each in stated]
    form, prime = normal_form(scheme), scheme.ordered({name for key in minimal for name in key})
    questions = map(scheme.dependency, textbook.read_dependencies(columns, several(implied)))
    return Analysis(
        scheme,
        tuple(closure_of(scheme, lhs) for lhs in dict.fromkeys(sides)),
        minimal,
        prime,
        cover,
        derived,
        form,
        tuple(_breaks(scheme, prime)),
        tuple(_decomposed(scheme, each, form, cover.fds) for each in _forms(several(forms))),
        tuple(_answer(scheme, each) for each in questions),
        None if parts is None else _described(scheme, None, _given(columns, parts), cover.fds),
    )


def closure_of(scheme: Scheme, lhs: Columns) -> Closure:
    whole, known = closure(scheme, lhs), set(lhs)
    steps: list[tuple[FD | None, Columns]] = []
    while known != whole:
        fd = next((fd for fd in scheme.fds if known.issuperset(fd.lhs) and not known.issuperset(fd.rhs)), None)
        steps.append((fd, scheme.ordered(set(fd.rhs if fd else whole) - known)))
        known.update(steps[-1][1])
    is_superkey = len(whole) == len(scheme.columns)
    return Closure(lhs, scheme.ordered(whole), is_superkey, dependency_basis(scheme, lhs), tuple(steps))


def _scheme(attributes: Names, dependencies: Iterable[str | Dependency]) -> Scheme:
    columns = textbook.read_attributes(attributes)
    if not 0 < len(columns) <= MOST_ATTRIBUTES:
        raise UnjoinError(f"there are {len(columns):,} attributes; give from 1 to {MOST_ATTRIBUTES}")
    stated = list(textbook.read_dependencies(columns, dependencies))
    if len(stated) > MOST_DEPENDENCIES:
        raise UnjoinError(f"there are {len(stated):,} dependencies; give at most {MOST_DEPENDENCIES}")
    return replace(Scheme.of(columns, stated), most_sets=MOST_SETS)


def _forms(names: Iterable[str]) -> list[Form]:
    wanted = {name.strip().lower() for text in names for name in text.split(",")}
    if unknown := sorted(wanted.difference(FORMS)):
        raise UnjoinError(f'there is no decomposition to "{unknown[0]}"; choose {listed(FORMS, last="or")}')
    return [form for form in FORMS if form in wanted or not wanted]


def _given(columns: Columns, parts: str | Iterable[Names]) -> tuple[Columns, ...]:
    read = textbook.read_parts(columns, parts)
    if missing := [name for name in columns if not any(name in part for part in read)]:
        raise UnjoinError(f"no part has {listed(missing)}; put each attribute in some part")
    if not all(read) or len(read) > MOST_ATTRIBUTES:
        raise UnjoinError(f'give at most {MOST_ATTRIBUTES} parts, none of them empty, as in "AB | BC"')
    return read


def _breaks(scheme: Scheme, prime: Columns) -> Iterator[tuple[Form, Redundancy]]:
    for form in list(Form)[1:]:
        if (found := next(breaking(scheme, form, scheme.columns), None)) is None:
            continue
        if isinstance(found, FD):
            wrong = [name for name in found.rhs if name not in prime or form not in (Form.SECOND, Form.THIRD)]
            stated = {name for fd in scheme.fds if set(fd.lhs) == set(found.lhs) for name in fd.rhs}
            found = FD(found.lhs, tuple([name for name in wrong if name in stated] or wrong))
        yield form, found


def _decomposed(scheme: Scheme, target: Form, form: Form, cover: Sequence[FD]) -> Decomposed:
    if target is Form.THIRD:
        made = synthesize(scheme, cover)
        parts = made.parts if form in (Form.FIRST, Form.SECOND) else (scheme.columns,)
        return replace(_described(scheme, target, parts, cover), synthesis=made)
    parts, splits = split_to(scheme, target, cover)
    return replace(_described(scheme, target, parts, cover), splits=splits)


def _described(scheme: Scheme, form: Form | None, parts: Sequence[Columns], cover: Sequence[FD]) -> Decomposed:
    relations = (Subscheme(p, keys(scheme, p), projection(scheme, p), normal_form(scheme, p)) for p in parts)
    return Decomposed(form, tuple(relations), is_lossless(scheme, parts), lost(scheme, cover, parts))


def _answer(scheme: Scheme, dependency: Dependency) -> Answer:
    if isinstance(dependency, JD):
        return Answer(dependency, implies(scheme, dependency), dependency.parts)
    lhs = dependency.lhs if isinstance(dependency, FD | MVD) else dependency.columns
    return Answer(dependency, implies(scheme, dependency), closure_of(scheme, scheme.ordered(lhs)))
