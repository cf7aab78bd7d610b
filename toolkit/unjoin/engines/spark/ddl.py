"""Scripts for the user to run. Spark cannot roll DDL back, so they build beside the source and never touch it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from sqlglot import exp

from unjoin import sql
from unjoin.engines.ddl import Ddl, steps
from unjoin.engines.ddl.change import Change
from unjoin.engines.ddl.copies import Copies
from unjoin.engines.ddl.layout import Layout
from unjoin.engines.ddl.proofs import Proofs
from unjoin.engines.ddl.queries import Queries
from unjoin.engines.ddl.script import SIGNATURE, Action, Guard, Script, Step, headed, terminated
from unjoin.engines.spark.connection import SUBSTITUTION
from unjoin.schema import TableName
from unjoin.text import fresh, listed, printable


class SparkDdl(Ddl):
    is_transactional = False

    def view_name(self, layout: Layout) -> TableName:
        taken = [*(table.name.name for table in self.engine.catalog.tables), *(table.alias for table in layout.tables)]
        return TableName(fresh(f"{layout.source.name.name}_joined", taken))

    def any_value(self, value: exp.Expr) -> exp.Expr:
        return sql.call("first", value)

    def pairing(self, layout: Layout, old: exp.Table) -> None:
        """No key is enforced, so none can pair rows."""

    def limits(self, layout: Layout) -> Iterator[str]:
        source, view = layout.source.name, self.view_name(layout)
        yield f"On Spark {source} stays as it is, no key is enforced, and the view, which is read-only, is {view}."
        yield f"Run up.sql yourself, then: unjoin verify DB --table {source} --parts {view}"

    def up(self, change: Change) -> Script:
        sources = listed((source.name for source in change.sources), 8)
        heading = f"Builds new tables and a view beside {sources}, which it only reads."
        return self.script(heading, list(self._creations(change)))

    def _creations(self, change: Change) -> Iterator[Action]:
        for layout in change.layouts:
            for table in layout.built:
                rows = Copies(self, layout).fill_query(table)
                yield Step(sql.create_as("TABLE", sql.table(table.name), rows), steps.describe(table))
            yield self._proof(layout, "drop the new tables and plan again")
            view = sql.create_as("VIEW", sql.table(self.view_name(layout)), Queries(self, layout).view())
            yield Step(view, f"A view with the columns and rows of {layout.source.name}.")

    def down(self, change: Change) -> Script:
        proofs = [self._proof(layout, "dropping them could lose rows") for layout in change.layouts]
        views = [self.drop("VIEW IF EXISTS", sql.table(self.view_name(layout))) for layout in change.layouts]
        tables = [self.drop("TABLE", sql.table(table.name)) for table in change.new_tables]
        drops = headed("The sources have every row, so the new tables can go.", [*views, *tables])
        return self.script("Drops what up.sql built.", [*proofs, *drops])

    def _proof(self, layout: Layout, remedy: str) -> Guard:
        source = layout.source.name
        return Guard(
            Proofs(self, layout).identical(),
            f"the new tables do not give the rows of {source}; {remedy}",
            f"Prove that the join of the new tables is {source}, value for value.",
        )

    def script(self, heading: str, actions: Sequence[Action]) -> Script:
        def statement(action: Action) -> exp.Expr | str:
            if isinstance(action, Step):
                return action.statement
            condition = self.engine.render(action.condition, pretty=True)
            return f"SELECT assert_true({condition}, {self.text(SIGNATURE + printable(action.failure))})"

        body = [terminated(self.engine.render(statement(each), pretty=True), each.comment) for each in actions]
        setup = (f"SET {SUBSTITUTION} = false;",) if any("${" in text for text in body) else ()
        about = (
            "Run it in the database that was planned on, with a client that stops at an error, such as spark-sql -f."
        )
        return Script(f"{heading} {about}", setup, (), tuple(body), (), ())
