"""discover."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from unjoin.api.base import Verbs
from unjoin.results import Results
from unjoin.text import several

if TYPE_CHECKING:
    from unjoin.discovery import Discovery
    from unjoin.discovery.foreign.inclusion import Inclusion


class Discovering(Verbs):
    def discover(
        self,
        table: str | None = None,
        *,
        kinds: str | Iterable[str] = (),
        complete: bool = False,
        max_lhs: int | None = None,
        time_limit: float | None = None,
        threads: int | None = None,
        include: str | Iterable[str] = (),
        exclude: str | Iterable[str] = (),
    ) -> Discovery:
        """Find a table's dependencies: those with evidence, ranked, and the near misses; or with `complete`, all.

        `kinds` is any of "fd", "key", "mvd" and "fk", by default the first three. `include` and `exclude` are column
        names or patterns with `*`. If `max_lhs` or `time_limit` (in seconds) cuts the search short, `unsearched` says
        what it left. Where there is one table, it need not be named.
        """
        from unjoin.discovery import discover
        from unjoin.discovery.limits import Limits

        limits = Limits.of(max_lhs, time_limit, threads)
        with self.engine.snapshot(), self.engine.limited_to(threads):
            return discover(
                self.engine,
                self._named(table),
                kinds=several(kinds),
                complete=complete,
                limits=limits,
                include=several(include),
                exclude=several(exclude),
            )

    def foreign_keys(self, *tables: str) -> Results[Inclusion]:
        """The likely foreign keys from some tables, or all, best first. Declared ones are marked, not left out."""
        from unjoin.discovery.foreign.inclusion import foreign_keys

        with self.engine.snapshot():
            return Results(foreign_keys(self.engine, self.engine.catalog.select(tables)))
