"""The kinds of change, one module each. None knows an engine."""

from unjoin.changes.base import Change, Move, Places, Rule, Tables
from unjoin.changes.index import AddIndex, DropIndex
from unjoin.changes.key import AddKey
from unjoin.changes.link import AddLink
from unjoin.changes.reshape import Reshape
from unjoin.changes.retype import Retype
from unjoin.changes.split import Split
from unjoin.changes.unnest import Unnest
from unjoin.changes.unpivot import Unpivot

KINDS = (Split.kind, Unnest.kind, Unpivot.kind, Retype.kind, AddKey.kind, AddLink.kind, AddIndex.kind)

__all__ = [
    "KINDS",
    "AddIndex",
    "AddKey",
    "AddLink",
    "Change",
    "DropIndex",
    "Move",
    "Places",
    "Reshape",
    "Rule",
    "Split",
    "Tables",
]
