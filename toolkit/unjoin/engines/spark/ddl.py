"""Scripts for the user to run. Spark cannot roll DDL back, so they build beside the source and never touch it."""

import re
from collections.abc import Sequence

from sqlglot import exp

from unjoin import sql
from unjoin.engines.base import Statement
from unjoin.engines.ddl.base import Ddl, Steps
from unjoin.engines.ddl.script import SIGNATURE, Script, Step
from unjoin.engines.spark.connection import SUBSTITUTION
from unjoin.schema import Table, TableName
from unjoin.sql import operations as ops
from unjoin.text import printable
from unjoin.theory.dependencies import Columns

_ABOUT = "Run it in the database that was planned on, with a client that stops at an error, such as spark-sql -f."


class SparkDdl(Ddl):
    is_transactional = False
    follows = False

    def quote(self, name: str) -> str:
        return self.engine.quoted(TableName(name))

    def line(self, statement: Statement) -> str:
        return self.engine.render(statement, pretty=True)

    def text(self, statement: Statement, indent: int = 0, lexicon: re.Pattern[str] | None = None) -> str:
        return self.line(statement)

    def index_terms(self, source: Table, columns: Columns, *, is_exact: bool) -> tuple[str, ...]:
        return ()

    def pairing(self, source: Table, key: Columns, old: exp.Expr, alias: str) -> None:
        """No key is enforced, so none can pair rows."""

    def render(self, operation: ops.Operation) -> Steps:
        match operation:
            case ops.CreateTable():
                pass  # filling it creates it
            case ops.Fill(table, rows):
                yield Step(self.line(sql.create_as("TABLE", sql.table(table.name), rows)))
            case ops.CreateView(view, rows) if rows:
                yield Step(self.view_definition(view.name, rows))
            case ops.Refuse(offenders, failure):
                message = self.literal(SIGNATURE + printable(failure))
                yield Step(f"SELECT assert_true(NOT EXISTS ({self.line(offenders)}), {message})")
            case _:
                yield from super().render(operation)

    def script(self, heading: str, operations: Sequence[ops.Operation]) -> Script:
        body = tuple(self.steps(operations))
        setup = (Step(f"SET {SUBSTITUTION} = false"),) if any("${" in str(step) for step in body) else ()
        return Script(f"{heading} {_ABOUT}", setup, (), body)
