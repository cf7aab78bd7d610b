"""The order where nothing can be undone, as on Spark: the sources are only read."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from unjoin import sql
from unjoin.changes import Move, Places
from unjoin.engines.ddl.script import headed
from unjoin.migration import checks
from unjoin.migration.schedule.base import described
from unjoin.migration.stages import Life
from unjoin.sql import operations as ops
from unjoin.sql.operations import Operation


@dataclass(frozen=True)
class Beside:
    life: Life

    def up(self) -> Iterator[Operation]:
        """Build the new tables and the view beside each source."""
        ddl, stage = self.life.ddl, self.life.finished
        for move, view in stage.flat_views:
            places = self._places(move)
            for name in (*move.used, *[move.source.name] * bool(move.lineage.main)):
                if name in (*move.created, move.source.name):
                    table = stage.defined[name]
                    yield ops.Fill(table, move.forward(ddl, places, name), comment=described(table))
                yield from map(ops.Run, move.additions(ddl, places, name) if name in move.used else ())
            yield checks.proof(move, move.unproved(ddl, places), "drop the new tables and plan again")
            yield ops.CreateView(
                view, move.backward(ddl, places), comment=f"A view with the rows of {move.source.name}."
            )

    def down(self) -> Iterator[Operation]:
        stage = self.life.finished
        for move in stage.moves:
            yield checks.proof(move, move.unproved(self.life.ddl, self._places(move)), "dropping them could lose rows")
        drops = [ops.Drop("VIEW", view.name, if_exists=True) for _, view in stage.flat_views]
        drops += (ops.Drop("TABLE", name) for name in (*stage.names.values(), *self.life.created))
        yield from headed("The sources have every row, so the new tables can go.", drops)

    def _places(self, move: Move) -> Places:
        return replace(self.life.finished.places, old={move.source.name: sql.table(move.source.name)})
