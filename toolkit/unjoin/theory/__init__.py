"""Dependency theory, with no database and no I/O."""

from unjoin.theory.dependencies import FD, MVD, Dependency, Key
from unjoin.theory.syntax import parse

__all__ = ["FD", "MVD", "Dependency", "Key", "parse"]
