"""audit."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from unjoin.api.base import Verbs

if TYPE_CHECKING:
    from unjoin.audit.findings import Audit


class Auditing(Verbs):
    def audit(
        self,
        *tables: str,
        config: str | PathLike[str] | None = None,
        baseline: str | PathLike[str] | None = None,
        write_baseline: str | PathLike[str] | None = None,
        redact: bool = False,
    ) -> Audit:
        """Review the design of some tables, or all, and return the findings, worst first.

        `config` is an unjoin.toml, whose decisions and ignores apply. Findings in the `baseline` file are left out.
        `write_baseline` records today's findings in such a file. With `redact`, the result holds no value from
        the data.
        """
        from unjoin.audit.review import review
        from unjoin.planning.config import load_steering

        audit = review(
            self.engine,
            tables,
            load_steering(config),
            compare_with=Path(baseline) if baseline else None,
            record_in=Path(write_baseline) if write_baseline else None,
        )
        return audit.redacted() if redact else audit
