"""From an integer-coded table to its keys, FDs, MVDs and near misses, with their evidence."""

from unjoin.discovery.mining import discover
from unjoin.discovery.result import Discovery

__all__ = ["Discovery", "discover"]
