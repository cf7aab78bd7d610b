"""Discovered dependencies: the ranking on one screen, or the complete lists."""

import math
import shutil
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from unjoin.discovery import Discovery
from unjoin.discovery.complete.found import Found
from unjoin.discovery.evidence import Evidence
from unjoin.discovery.foreign.inclusion import Inclusion
from unjoin.discovery.near.conflicts import Conflict, NearFD
from unjoin.discovery.near.mvds import NearMVD
from unjoin.discovery.ranked.hidden import HiddenMVD
from unjoin.documents import dumps
from unjoin.reports.terminal import Screen, show_value
from unjoin.text import counted, listed, printable
from unjoin.theory.dependencies import FD, Columns, spell

_LEAST_LINES = 24
_LINES_A_ROW = 3
_NAMES = {"fd": "FD", "key": "key", "mvd": "MVD", "fk": "likely foreign key"}


@dataclass(frozen=True)
class _Section:
    """A table whose first header is its title, and what to show beneath it."""

    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    details: Callable[[Screen, bool], None] = lambda screen, everything: None
    detail_lines: int = 0


def show_discovery(screen: Screen, found: Discovery, *, everything: bool = False) -> None:
    screen.heading(f"{found.table}: {counted(found.rows, 'row')}, {counted(len(found.columns), 'column')}")
    if found.ranked:
        _show_ranking(screen, found, everything)
    else:
        _show_lists(screen, found)
    if found.unsearched or found.sampled:
        screen.line()
    if found.sampled:
        screen.paragraph(f"{found.sampled}.", style="dim")
    for note in found.unsearched:
        screen.paragraph(f"Cut short: {note}.", hang=2, style="yellow")


def show_foreign_keys(screen: Screen, result: Mapping[str, Sequence[Inclusion]]) -> None:
    section = _foreign_keys(result["foreign_keys"])
    if section.rows:
        screen.table(section.headers, section.rows, right=[1, 2])
    else:
        screen.line("No likely foreign keys.")


def json_text(found: Discovery) -> Iterator[str]:
    """The JSON in pieces, since complete lists can have millions of entries."""
    document = found.to_document()
    long = {name: document.pop(name) for name in ("fds", "keys") if isinstance(document[name], Found)}
    yield dumps(document).removesuffix("\n}\n")
    for name, items in long.items():
        yield f',\n  "{name}": ['
        for number, item in enumerate(items.json_items()):
            yield f"{',' if number else ''}\n    {item}"
        yield "\n  ]"
    yield "\n}\n"


def _show_lists(screen: Screen, found: Discovery) -> None:
    """One dependency a line, as `check` reads it."""
    lists: dict[str, tuple[str, Sequence[Any]]] = {
        "key": ("minimal key", found.keys),
        "fd": ("minimal FD", found.fds),
        "mvd": ("MVD", [found.varying(mvd) for mvd in found.mvds]),
        "fk": (_NAMES["fk"], found.foreign_keys),
    }
    for kind, (noun, dependencies) in lists.items():
        if kind in found.kinds:
            screen.line()
            screen.heading(counted(len(dependencies), noun) + (" beyond what the FDs imply" if kind == "mvd" else ""))
            screen.lines(dependencies.texts() if isinstance(dependencies, Found) else map(str, dependencies), indent=2)


def _show_ranking(screen: Screen, found: Discovery, everything: bool) -> None:
    sections = [
        _keys(found),
        _Section(
            _evidence_headers("MVDs"), [_supported(found.varying(mvd), found.evidence[mvd]) for mvd in found.mvds]
        ),
        _hidden(found),
        _fds(found),
        _near_mvds(found.near_mvds),
        _near_fds(found.near_fds),
        _foreign_keys(found.foreign_keys),
    ]
    sections = [section for section in sections if section.rows]
    room = max(shutil.get_terminal_size((80, 40)).lines, _LEAST_LINES) - 4 - 3 * len(found.unsearched)
    shares = [len(section.rows) for section in sections] if everything else _shares(sections, room, screen.width)
    for section, share in zip(sections, shares, strict=True):
        title = section.headers[0] + (f" ({share} of {len(section.rows):,})" if share < len(section.rows) else "")
        screen.line()
        width, most = _first_width(section, screen.width), None if everything else _LINES_A_ROW
        rows = [line for row in section.rows[:share] for line in _lines(row, width, most)]
        screen.table([title, *section.headers[1:]], rows, right=range(1, len(section.headers)))
        section.details(screen, everything)
    if not sections:
        screen.paragraph(f"No {listed(_NAMES[kind] for kind in found.kinds).replace(' and ', ' or ')} has evidence.")
    if not everything and found.kinds != ("fk",):
        screen.line()
        screen.hint("--all prints the whole ranking; --complete, every dependency that holds.")


def _first_width(section: _Section, width: int) -> int:
    figures = list(zip(section.headers, *section.rows, strict=True))[1:]
    return max(width - sum(max(map(len, column)) + 2 for column in figures), 12)


def _lines(row: Sequence[str], width: int, most: int | None = _LINES_A_ROW) -> list[Sequence[str]]:
    """A row whose first cell wraps with a hanging indent."""
    first, *more = textwrap.wrap(
        printable(row[0]),
        width,
        subsequent_indent="    ",
        max_lines=most,
        placeholder=" ...",
        break_long_words=False,
        break_on_hyphens=False,
    ) or [""]
    return [[first, *row[1:]], *([line] + [""] * (len(row) - 1) for line in more)]


def _shares(sections: Sequence[_Section], room: int, width: int) -> list[int]:
    """How many rows of each section fit: they take turns, and each gets at least one."""
    room -= sum(2 + section.detail_lines for section in sections)
    widths = [_first_width(section, width) for section in sections]
    shares = [0] * len(sections)
    for turn in range(max(room, 1)):
        for number, section in enumerate(sections):
            if shares[number] == turn < len(section.rows):
                height = len(_lines(section.rows[turn], widths[number]))
                if height <= room or not turn:
                    room -= height
                    shares[number] += 1
    return shares


def _evidence_headers(title: str) -> list[str]:
    return [title, "groups", "repeats", "chance"]


def _supported(dependency: object, evidence: Evidence, cells: int | None = None) -> list[str]:
    repeats = evidence.repeated_cells if cells is None else cells
    return [str(dependency), f"{evidence.groups:,}", f"{repeats:,}", _chance(evidence)]


def _chance(evidence: Evidence) -> str:
    if not evidence.surprise and evidence.groups == 1:  # a constant column is the same however it is shuffled
        return ""
    digits = evidence.surprise * math.log10(2)
    if digits > 99:
        return "<1e-99"
    return f"{evidence.chance:.2g}" if digits < 3 else f"1e-{int(digits)}"


def _keys(found: Discovery) -> _Section:
    rows = [[spell(key.columns), _chance(found.evidence[key]) if key in found.evidence else ""] for key in found.keys]
    return _Section(["Keys", "chance" if any(chance for _, chance in rows) else ""], rows)


def _fds(found: Discovery) -> _Section:
    by_lhs: dict[Columns, list[FD]] = {}
    for fd in found.fds:
        by_lhs.setdefault(fd.lhs, []).append(fd)
    rows = []
    for lhs, fds in by_lhs.items():
        evidence = [found.evidence[fd] for fd in fds]
        rhs = spell(fd.rhs[0] for fd in fds)
        text = f"{spell(lhs)} -> {rhs}" if lhs else f"constant: {rhs}"
        strongest = max(evidence, key=lambda own: own.surprise)
        rows.append(_supported(text, strongest, sum(own.repeated_cells for own in evidence)))
    return _Section(_evidence_headers("FDs"), rows)


def _hidden(found: Discovery) -> _Section:
    rows = [_supported(_with_proviso(mvd), mvd.evidence) for mvd in found.hidden_mvds]
    return _Section(_evidence_headers("Hidden MVDs"), rows)


def _with_proviso(mvd: HiddenMVD | NearMVD) -> str:
    return f"{mvd.dependency} (without {spell(mvd.behind)})" if mvd.behind else str(mvd.dependency)


def _near_mvds(misses: Sequence[NearMVD]) -> _Section:
    def details(screen: Screen, everything: bool) -> None:
        for miss in misses if everything else misses[:1]:
            some = f"{len(miss.witnesses)} of the " if len(miss.witnesses) < miss.missing_rows else ""
            screen.paragraph(
                f"{miss.dependency} lacks {some or 'these '}{counted(miss.missing_rows, 'row')}:", indent=2
            )
            screen.rows(miss.witnesses, indent=4)

    rows = [[_with_proviso(miss), f"{miss.missing_rows:,}", _percent(miss.error)] for miss in misses]
    return _Section(
        ["Near MVDs", "missing rows", "error"], rows, details, 2 + len(misses[0].witnesses) if misses else 0
    )


def _near_fds(misses: Sequence[NearFD]) -> _Section:
    def details(screen: Screen, everything: bool) -> None:
        for miss in misses if everything else misses[:1]:
            for conflict in miss.conflicts[: 3 if everything else 1]:
                screen.paragraph(_conflict(miss, conflict), indent=2, hang=2, style="dim")

    rows = [[str(miss.dependency), f"{miss.rows:,}", _percent(miss.error), f"{miss.mu:.3f}"] for miss in misses]
    return _Section(["Near FDs", "odd rows", "error", "mu+"], rows, details, 2)


def _conflict(miss: NearFD, conflict: Conflict) -> str:
    where = listed(f"{name} is {show_value(value)}" for name, value in conflict.lhs.items())
    usual, *odd = _told_apart([conflict.usual, *(value for value, _ in conflict.others)])
    others = listed((f"{value} in {rows:,}" for value, (_, rows) in zip(odd, conflict.others, strict=True)), 2)
    return f"Where {where}, {miss.rhs} is {usual} in {counted(conflict.usual_rows, 'row')} but {others}."


def _told_apart(values: Sequence[Any]) -> list[str]:
    """Show values, and long texts that begin alike from shortly before they differ."""
    letters = zip(*values, strict=False) if all(isinstance(value, str) for value in values) else ()
    shared = len(list(takewhile(lambda place: len(set(place)) == 1, letters)))
    return [show_value(f"...{value[shared - 15 :]}" if shared > 40 else value) for value in values]


def _foreign_keys(inclusions: Sequence[Inclusion]) -> _Section:
    rows = [
        [str(found), f"{found.score:.2f}", f"{found.orphan_rows:,}", "yes" if found.declared else "no"]
        for found in inclusions
    ]
    return _Section(["Likely foreign keys", "score", "orphans", "declared"], rows)


def _percent(share: float) -> str:
    return f"{share:.1%}" if share >= 0.001 else "<0.1%"
