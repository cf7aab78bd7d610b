"""inspect, check and verify."""

import re
from typing import Annotated

import typer

from unjoin.cli.common import (
    DatabaseArgument,
    FormatOption,
    OutputFormat,
    TablesArgument,
    finish,
    finish_with_sql,
)
from unjoin.cli.reading import SourceOpener, reading
from unjoin.errors import UnjoinError

commands = typer.Typer()
_STATEMENT = re.compile(r"->|→|↠|(?i:\b(key|join|link)\s*\()")
"""Tells a dependency from a table, where only one of them is given."""

WitnessesOption = Annotated[
    int, typer.Option("--rows", metavar="N", min=0, max=10_000, help="How many offending rows to show.")
]


@commands.command()
@reading
def inspect(
    database: DatabaseArgument,
    tables: TablesArgument = None,
    output: FormatOption = OutputFormat.TEXT,
    *,
    reader: SourceOpener,
) -> None:
    """Describe tables: columns, keys, indexes, triggers, row counts.

    \b
    Example:
      unjoin inspect shop.db orders
    """
    from unjoin.reports.inspection import show_inspection

    sources, tables = reader.sources(database, tables)
    with reader.connect(sources) as db:
        result = db.inspect(*tables)
    reader.finish(result, output, show_inspection)


@commands.command()
@reading
def check(
    database: DatabaseArgument,
    table: Annotated[
        str | None, typer.Argument(metavar="TABLE", help="A table or view. Not needed if there is one.")
    ] = None,
    dependency: Annotated[str | None, typer.Argument(metavar="DEP", help="The dependency, in quotes.")] = None,
    sql: Annotated[bool, typer.Option("--sql", help="Print the query instead of running it.")] = False,
    witnesses: WitnessesOption = 5,
    output: FormatOption = OutputFormat.TEXT,
    *,
    reader: SourceOpener,
) -> None:
    """Test one dependency, key or link, and show the rows that break it.

    With no DEP, test all that unjoin.toml assumes of TABLE, or of every table.

    \b
    DEP is one of:
      a, b -> c     an FD
      a ->> b       an MVD: for each a, b is independent of all other columns
      a ->> b | c   an embedded MVD: for each a, b is independent of c
      join(a, b | b, c | a, c)
                    a join dependency: the rows are the join of these parts
      key(a, b)     a key
      link(a) -> t(b)
                    a foreign key: each a is some b of the table t
    A left side may be empty. Put odd names in double quotes.

    \b
    Example:
      unjoin check garden.db garden "plant ->> location"
      unjoin check shop.db
    """
    from unjoin.reports.checks import show_assumptions, show_check

    if table is None or (dependency is None and not _STATEMENT.search(table)):
        if sql or reader.config is None:
            cause = "--sql prints one query" if sql else "there is no unjoin.toml to take assumptions from"
            raise UnjoinError(f"{cause}; name a table and a dependency, and see unjoin check --help")
        with reader.connect(database) as db:
            results = db.check_assumed(reader.config, *filter(None, [table]), witnesses=witnesses)
        finish(results, output, show_assumptions, ok=results.holds)
    with reader.connect(database) as db:
        if sql:
            finish_with_sql(db.check_sql(table, dependency), output)
        result = db.check(table, dependency, witnesses=witnesses)
    finish(result, output, show_check, ok=result.holds)


@commands.command()
@reading
def verify(
    original: Annotated[str, typer.Argument(metavar="ORIGINAL", help="The database whose tables are the reference.")],
    new: Annotated[str | None, typer.Argument(metavar="NEW", help="The database to compare with it.")] = None,
    tables: TablesArgument = None,
    table: Annotated[str | None, typer.Option(metavar="T", help="The table that --parts should rebuild.")] = None,
    parts: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Tables of the same database to join naturally.")
    ] = None,
    witnesses: WitnessesOption = 5,
    output: FormatOption = OutputFormat.TEXT,
    *,
    reader: SourceOpener,
) -> None:
    """Compare tables row for row, and show lost and invented rows.

    Each table of ORIGINAL is compared with the table or view of the same name in NEW. With --table and --parts,
    one table is compared with the natural join of others.

    \b
    Example:
      unjoin verify shop.db shop_4nf.db
      unjoin verify garden.db --table garden --parts Where,Flowers
    """
    from unjoin.reports.checks import show_verification
    from unjoin.theory.syntax import parse_names

    with reader.connect(original, alone=new is None) as db:
        if new is not None and table is None and not parts:
            result = db.verify(new, *tables or (), witnesses=witnesses)
        elif new is None and table is not None and parts:
            names = [name for text in parts for name in parse_names(text)]
            result = db.verify_parts(table, names, witnesses=witnesses)
        else:
            raise UnjoinError("give either a second database, or both --table and --parts; see unjoin verify --help")
    finish(result, output, show_verification, ok=result.identical)
