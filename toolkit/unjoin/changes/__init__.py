"""The kinds of change, one module each. None knows an engine."""

from unjoin.changes.base import Change, Move, Places, Rule, Tables
from unjoin.changes.index import AddIndex, DropIndex
from unjoin.changes.key import Key
from unjoin.changes.link import Link
from unjoin.changes.split import Split

KINDS = tuple(kind.kind for kind in (Split, Key, Link, AddIndex))

__all__ = ["KINDS", "AddIndex", "Change", "DropIndex", "Key", "Link", "Move", "Places", "Rule", "Split", "Tables"]
