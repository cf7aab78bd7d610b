"""split: a table becomes entities and a main table, or the sides of an MVD, whose join is the table."""

from unjoin.changes.split.change import Split

__all__ = ["Split"]
