"""Renders a migration's operations as SQL. Each engine has a package of this name, which overrides what differs."""

from unjoin.engines.base import Engine, class_of
from unjoin.engines.ddl.base import Ddl

__all__ = ["Ddl", "ddl_for"]


def ddl_for(engine: Engine, *, is_copy: bool = False) -> Ddl:
    """For one migration. It remembers what it has read of the catalog, and the names that it has handed out."""
    ddl: Ddl = class_of(type(engine).name.lower(), "ddl")(engine, is_copy=is_copy)
    return ddl
