"""The result of `unjoin theory`, in the notation that the question was put in."""

from collections.abc import Iterable, Sequence

from unjoin.reports.terminal import Screen
from unjoin.text import listed
from unjoin.theory import FD, JD, MVD, Analysis, Dependency, Form, textbook
from unjoin.theory.analysis import Answer, Closure, Decomposed, closure_of
from unjoin.theory.chase import MOST_ROWS, Row
from unjoin.theory.decompose import Synthesis
from unjoin.theory.dependencies import Columns, Redundancy

_MOST_KEYS_WORKED = 12


def show_analysis(screen: Screen, analysis: Analysis, *, steps: bool = False) -> None:
    _Sheet(screen, analysis, steps).show()


class _Sheet:
    def __init__(self, screen: Screen, analysis: Analysis, steps: bool) -> None:
        self._screen, self._analysis, self._steps = screen, analysis, steps
        self._scheme, self._columns = analysis.scheme, analysis.scheme.columns

    def show(self) -> None:
        analysis = self._analysis
        self._screen.heading(f"R({self._write(self._columns)})")
        for dependency in self._scheme.dependencies:
            self._say(self._write(dependency), style="cyan")
        if analysis.closures:
            self._title("Closures")
        for each in analysis.closures:
            self._closure(each)
        self._keys()
        self._cover()
        self._form()
        earlier = None
        for made in analysis.decompositions:
            self._decomposition(made, earlier)
            earlier = made if earlier is None or _parts(earlier) != _parts(made) else earlier
        if analysis.given:
            self._title("Your decomposition")
            self._outcome(analysis.given)
        for answer in analysis.answers:
            self._answer(answer)

    def _write(self, value: Dependency | Iterable[str]) -> str:
        return textbook.write(self._columns, value)

    def _set(self, names: Sequence[str]) -> str:
        is_bare = not names or len(names) == 1 or textbook.is_lettered(self._columns)
        return self._write(names) if is_bare else f"{{{self._write(names)}}}"

    def _sets(self, sets: Iterable[Columns]) -> str:
        return listed(map(self._set, sets))

    def _all(self, dependencies: Iterable[Dependency]) -> str:
        return "; ".join(map(self._write, dependencies))

    def _title(self, text: str) -> None:
        self._screen.line()
        self._screen.heading(text)

    def _say(self, text: str, depth: int = 1, style: str = "") -> None:
        self._screen.paragraph(text, indent=2 * depth, hang=2, style=style)

    def _work(self, text: str, depth: int = 1) -> None:
        if self._steps:
            self._say(text, depth, "dim")

    def _closure(self, found: Closure, *, with_basis: bool = True) -> None:
        self._say(f"{self._set(found.of)}+ = {self._set(found.closure)}{', a superkey' * found.is_superkey}")
        for fd, added in found.steps:
            by = (
                f"{self._write(fd)} adds"
                if fd
                else "the dependency basis sets apart the right side of an FD, which adds"
            )
            self._work(f"{by} {self._set(added)}", 2)
        if with_basis and not found.is_superkey and (self._scheme.mvds or self._scheme.jds):
            self._say(f"dependency basis: {' | '.join(map(self._write, found.basis))}", 2)

    def _keys(self) -> None:
        keys, prime = self._analysis.keys, self._analysis.prime
        self._title("Keys")
        derived = {name for fd in self._analysis.cover.fds for name in fd.rhs}
        determining = {name for fd in self._analysis.cover.fds for name in fd.lhs}
        if core := [name for name in self._columns if name not in derived]:
            self._work(f"Nothing determines {self._set(core)}, so every key has that.")
        if never := [name for name in self._columns if name in derived - determining]:
            self._work(f"Only right sides have {self._set(never)}, so no key has that.")
        for key in keys[:_MOST_KEYS_WORKED] if self._steps else ():
            smaller = [closure_of(self._scheme, tuple(n for n in key if n != name)) for name in key if len(key) > 1]
            short = listed(f"{self._set(each.of)}+ = {self._set(each.closure)}" for each in smaller)
            self._work(f"{self._set(key)}+ is all of R{', and no less will do: ' * bool(short)}{short}.")
        self._say(self._sets(keys), style="cyan")
        others = [name for name in self._columns if name not in prime]
        self._say(f"Prime: {self._write(prime)}. Not prime: {self._write(others)}." if others else "All are prime.")

    def _cover(self) -> None:
        cover = self._analysis.cover
        self._title("Minimal cover")
        if self._analysis.derived:
            self._say(f"With the MVDs and joins, these follow too: {self._all(self._analysis.derived)}.")
        if cover.single:
            self._work(f"1. One attribute on each right side: {self._all(cover.single)}.")
            self._work("2. Shorten the left sides:" if cover.reduced else "2. No left side can be shortened.")
            for fd, shorter in cover.reduced:
                reach = f"{self._set(shorter.lhs)}+ has {self._set(fd.rhs)}"
                self._work(f"{self._write(fd)} becomes {self._write(shorter)}, since {reach}.", 2)
            gone = self._all(cover.redundant)
            self._work(f"3. Drop what follows from the rest: {gone}." if gone else "3. None follows from the rest.")
            self._work("4. Merge those with the same left side.")
        for fd in cover.fds:
            self._say(self._write(fd), style="cyan")
        if not cover.fds:
            self._say("It is empty.")

    def _form(self) -> None:
        analysis = self._analysis
        self._title(f"Normal form: {analysis.form.upper()}")
        for form in list(Form)[1 : list(Form).index(analysis.form) + 1]:
            self._work(f"{form.upper()} holds: {_DEMANDS[form]}.")
        for form, dependency in analysis.breaks[:1]:
            self._say(f"{self._write(dependency)} breaks {form.upper()}: {self._why(form, dependency)}.")
        if not analysis.breaks and analysis.form is Form.FOURTH:
            self._say("No join dependency is stated, so nothing breaks 5NF either.")

    def _why(self, form: Form, dependency: Redundancy) -> str:
        if isinstance(dependency, JD):
            return "the keys do not imply it"
        lhs = self._set(dependency.lhs)
        if isinstance(dependency, MVD) or form is Form.BOYCE_CODD:
            return f"{lhs} is not a superkey"
        verdict = f"{self._set(dependency.rhs)} is not prime"
        if form is Form.THIRD:
            return f"{lhs} is not a superkey, and {verdict}"
        key = next(key for key in self._analysis.keys if set(dependency.lhs) < set(key))
        return f"{lhs} is only part of the key {self._set(key)}, and {verdict}"

    def _decomposition(self, made: Decomposed, earlier: Decomposed | None) -> None:
        form = str(made.form).upper()
        self._title(f"Decomposition to {form}")
        if made.synthesis:
            self._synthesis(made.synthesis)
        if len(made.parts) == 1:
            self._say(f"R is in {form} as it is.")
        elif earlier and _parts(earlier) == _parts(made):
            self._say(f"The same as for {str(earlier.form).upper()}.")
        else:
            for split in made.splits:
                into = self._sets(split.parts)
                self._work(f"Split {self._set(split.columns)} on {self._write(split.dependency)}, into {into}.")
            self._outcome(made)

    def _synthesis(self, made: Synthesis) -> None:
        if made.groups:
            self._work(f"1. One part for each left side of the cover: {self._sets(made.groups)}.")
            self._work(f"2. None has a key of R: add {self._set(made.key)}." if made.key else "2. One has a key of R.")
            inside = [group for group in made.groups if group not in made.parts]
            self._work(
                f"3. Drop what another contains: {self._sets(inside)}." if inside else "3. None contains another."
            )

    def _outcome(self, made: Decomposed) -> None:
        rows = (
            (f"R{n}({self._write(p.columns)})", ", ".join(map(self._set, p.keys)), self._all(p.fds), p.form.upper())
            for n, p in enumerate(made.parts, 1)
        )
        self._screen.table(("part", "keys", "FDs", "form"), rows, indent=2)
        self._chase([part.columns for part in made.parts])
        join = "The join is lossless" if made.is_lossless else "The join is lossy: it can invent rows"
        kept = f"No single part can check {self._all(made.lost)}" if made.lost else "Every FD is preserved"
        self._say(f"{join}. {kept}.", style="green" if made.is_lossless and not made.lost else "yellow")

    def _chase(self, parts: Sequence[Columns]) -> None:
        if not self._steps:
            return
        chase = self._analysis.chase(parts)
        self._work("The chase. A part's row has a in its own columns, and * marks a change.")
        self._tableau(chase.start, chase.start, len(parts))
        before = chase.start
        for dependency, rows in chase.steps:
            self._work(
                f"{self._write(dependency)} {'equates symbols' if isinstance(dependency, FD) else 'adds a row'}:"
            )
            self._tableau(rows, before, len(parts))
            before = rows
        if not chase.is_whole:
            self._work(f"The tableau grows past {MOST_ROWS} rows, so the rest is not shown.")
        elif chase.is_lossless:
            self._work("One row is all a.")
        else:
            self._work("Nothing more applies, and no row is all a: the tableau is a counter-example.")

    def _tableau(self, rows: Sequence[Row], before: Sequence[Row], parts: int) -> None:
        def cells(number: int, row: Row) -> list[str]:
            old = before[number] if number < len(before) else row
            label = f"R{number + 1}" if number < parts else "*" * (number >= len(before))
            return [
                label,
                *((f"b{now}" if now else "a") + "*" * (now != was) for now, was in zip(row, old, strict=True)),
            ]

        self._screen.table(("", *self._columns), (cells(*each) for each in enumerate(rows)), indent=4)

    def _answer(self, answer: Answer) -> None:
        self._title(f"{self._write(answer.dependency)} {'follows' if answer.follows else 'does not follow'}")
        if isinstance(answer.working, Closure):
            self._closure(answer.working, with_basis=False)
            if isinstance(answer.dependency, MVD):
                self._say(f"dependency basis: {' | '.join(map(self._write, answer.working.basis))}")
        elif len(answer.dependency.columns) == len(self._columns):
            self._chase(answer.working)


_DEMANDS = {
    Form.SECOND: "no attribute that is not prime depends on part of a key",
    Form.THIRD: "each FD has a superkey on its left, or prime attributes on its right",
    Form.BOYCE_CODD: "each FD has a superkey on its left",
    Form.FOURTH: "each MVD has a superkey on its left",
    Form.FIFTH: "the keys imply each join dependency",
}


def _parts(made: Decomposed) -> set[Columns]:
    return {part.columns for part in made.parts}
