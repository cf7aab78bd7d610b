"""Running a script's statements, stopping at the first that fails."""

from collections.abc import Sequence

from unjoin import progress
from unjoin.engines.base import Engine
from unjoin.engines.ddl.script import SIGNATURE
from unjoin.errors import QueryError, UnjoinError


def run(engine: Engine, statements: Sequence[str], description: str) -> None:
    """Call this inside `engine.writing()`. Whatever is left uncommitted is rolled back."""
    stage = ""
    try:
        with progress.task(description, len(statements)) as advance:
            for statement in statements:
                if statement.startswith("-- "):
                    stage = statement.partition("\n")[0][3:].rstrip(".")
                engine.execute(statement)
                advance(1)
    except QueryError as error:
        _, is_guard, failure = error.reason.partition(SIGNATURE)
        if not is_guard:
            failure = f'the step "{stage}" failed ({error.reason}); if the data or the schema has changed, plan again'
        raise UnjoinError(f"nothing was changed: {failure}") from error
    finally:
        engine.rollback()
