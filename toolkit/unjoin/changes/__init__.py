"""The kinds of change, one module each. None knows an engine."""

from unjoin.changes.base import Change, Move, Places, Tables
from unjoin.changes.index import AddIndex, DropIndex
from unjoin.changes.key import AddKey
from unjoin.changes.link import AddLink
from unjoin.changes.reshape import Reshape
from unjoin.changes.split import Split

__all__ = ["AddIndex", "AddKey", "AddLink", "Change", "DropIndex", "Move", "Places", "Reshape", "Split", "Tables"]
