"""Running a script's statements, stopping at the first that fails."""

import re
from collections.abc import Iterator, Sequence

from unjoin.engines.ddl.base import Ddl
from unjoin.engines.ddl.script import FOR_SHELLS, SIGNATURE, waiver
from unjoin.errors import QueryError, UnjoinError
from unjoin.runtime import progress

_COMMENT = re.compile(r"(?:--[^\n]*\n\s*)*")


class Refused(UnjoinError):
    """A statement of a script failed, and the connection is still good."""

    def __init__(self, message: str, *, is_check: bool = False) -> None:
        super().__init__(message)
        self.is_check = is_check


def parts_of(statement: str) -> tuple[str, str]:
    """A statement's comment, on one line, and the statement."""
    comment = _COMMENT.match(statement)
    assert comment
    return " ".join(line.strip()[2:].strip() for line in comment[0].strip().splitlines()), statement[comment.end() :]


def run(ddl: Ddl, statements: Sequence[str], description: str, flags: Sequence[str] = (), last: str = "") -> None:
    """Call this inside `engine.writing()`. Whatever is left uncommitted is rolled back.

    `last` ends the comment of a statement after which to stop.
    """
    stage, left_out = "", (FOR_SHELLS, *map(waiver, flags))
    try:
        ends = [number for number, each in enumerate(statements, 1) if last and parts_of(each)[0].endswith(last)]
        with progress.task(description, len(statements)) as advance:
            for comment, statement in _due(ddl, statements[: ends[0]] if ends else statements):
                stage = comment.partition(". ")[0].rstrip(".") or stage
                if not comment.endswith(left_out):
                    ddl.engine.execute(statement)
                advance(1)
    except QueryError as error:
        _, is_check, failure = error.reason.partition(SIGNATURE)
        if is_check and error.reason.partition(SIGNATURE)[0].endswith("'"):  # SQLite quotes it
            failure = failure.removesuffix("'").replace("''", "'")
        remedy = error.remedy or "if rows or objects have changed since planning, mend them or plan again"
        message = failure if is_check else f'the step "{stage}" failed ({error.reason}); {remedy}'
        raise Refused(message, is_check=bool(is_check)) from error
    finally:
        ddl.after_script()


def _due(ddl: Ddl, statements: Sequence[str]) -> Iterator[tuple[str, str]]:
    r"""The statements to run. Of psql's directives, scripts use only `\gset`, `\if` and `\endif`, for a condition."""
    branches: list[bool] = []
    is_due, held = True, ""
    for comment, statement in map(parts_of, statements):
        comment, held = comment or held, ""
        if statement.rstrip(";") == ddl.step_prefix.rstrip("; "):  # only a shell needs it
            held = comment
        elif statement.endswith("\\gset"):
            is_due = all(branches) and bool(ddl.engine.scalar(statement.removesuffix("\\gset")))
            yield from [(comment, "SELECT 1")] if is_due and comment else ()
        elif statement.startswith("\\if"):
            branches.append(is_due)
        elif statement.startswith("\\endif"):
            del branches[-1:]
        elif all(branches) and not statement.startswith("\\"):
            yield comment, statement
