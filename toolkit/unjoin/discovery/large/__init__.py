"""Tables larger than memory: samples nominate, and SQL on the whole table counts and proves.

A search asks a `Relation` its questions. `LargeRelation` answers them from the database, and the modules imported here
register its versions of the few steps that read rows directly.
"""

from unjoin.discovery.large import evidence, fds, inclusion, mvds, near  # noqa: F401
from unjoin.discovery.large.relation import LargeRelation
from unjoin.discovery.large.store import Store

__all__ = ["LargeRelation", "Store"]
