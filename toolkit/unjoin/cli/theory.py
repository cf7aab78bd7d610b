"""theory."""

from typing import Annotated

import typer

from unjoin.cli.common import FormatOption, OutputFormat, finish
from unjoin.cli.steering import Texts

commands = typer.Typer()


@commands.command()
def theory(
    attributes: Annotated[str, typer.Argument(metavar="ATTRIBUTES", help='Such as ABCD, or "zip, city, street".')],
    dependencies: Annotated[
        Texts, typer.Argument(metavar="DEP", help="Dependencies, in quotes. One argument may hold several.")
    ] = None,
    steps: Annotated[bool, typer.Option("--steps", help="Show the working, the chase's tableau included.")] = False,
    form: Annotated[
        Texts, typer.Option(metavar="3nf|bcnf|4nf|5nf", help="Decompose only to this form. Default: each.")
    ] = None,
    closure: Annotated[
        Texts, typer.Option(metavar="A,B", help="Give the closure of these. Default: of each left side.")
    ] = None,
    implies: Annotated[Texts, typer.Option(metavar="DEP", help="Say whether this follows.")] = None,
    parts: Annotated[
        str | None, typer.Option(metavar="AB|BC", help="Test a decomposition: is it lossless, and what does it keep?")
    ] = None,
    output: FormatOption = OutputFormat.TEXT,
) -> None:
    """Find keys, normal forms and decompositions from dependencies alone.

    No database is needed. Dependencies are written as for unjoin check, or as in a textbook: A->BC, A->->B,
    *(AB, BC, AC). The status is 1 if what --implies asks does not follow, or the join of --parts is lossy.

    \b
    Example:
      unjoin theory ABCDE "A->BC, CD->E, B->D, E->A"
      unjoin theory "A, B, C" "A -> B" "B ->> C" --steps
      unjoin theory ABC "A->B" --parts "AB | BC" --implies "AC->B"
    """
    from unjoin.reports.theory import show_analysis
    from unjoin.theory import analyze

    result = analyze(
        attributes, *dependencies or (), forms=form or (), closures=closure or (), implied=implies or (), parts=parts
    )
    finish(result, output, lambda screen, _: show_analysis(screen, result, steps=steps), ok=result.is_yes)
