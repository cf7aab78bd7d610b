"""Several changes of one table as one: its cells are taken apart, what results is split, and so is each child."""

from unjoin.changes.reshape.change import Reshape
from unjoin.changes.reshape.exceptions import Exceptions
from unjoin.changes.reshape.levels import Child, Level

__all__ = ["Child", "Exceptions", "Level", "Reshape"]
