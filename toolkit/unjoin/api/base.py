"""What every group of verbs shares."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from unjoin.engines import Engine


class Verbs:
    """A group of `Database` methods. Each imports its feature when called, so that start-up stays short."""

    engine: Engine
