"""The kinds of change, one module each. None knows an engine."""

from unjoin.changes.base import Change, Move, Places, Rule, Tables
from unjoin.changes.index import AddIndex, DropIndex
from unjoin.changes.key import Key
from unjoin.changes.link import Link
from unjoin.changes.reshape import Reshape
from unjoin.changes.retype import Retype
from unjoin.changes.split import Split
from unjoin.changes.unnest import Unnest
from unjoin.changes.unpivot import Unpivot

KINDS = (Split.kind, Unnest.kind, Unpivot.kind, Retype.kind, Key.kind, Link.kind, AddIndex.kind)

__all__ = [
    "KINDS",
    "AddIndex",
    "Change",
    "DropIndex",
    "Key",
    "Link",
    "Move",
    "Places",
    "Reshape",
    "Rule",
    "Split",
    "Tables",
]
