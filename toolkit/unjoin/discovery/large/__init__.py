"""Tables larger than memory. Samples nominate, SQL on the whole table counts and proves, and the searches stay as they are.

A search asks a `Relation` its questions. `LargeRelation` answers them from the database, and the modules imported here
register its versions of the few steps that read rows directly.
"""

from unjoin.discovery.large import evidence, fds, inclusion, mvds, near  # noqa: F401
from unjoin.discovery.large.relation import LargeRelation
from unjoin.discovery.large.store import Store

__all__ = ["LargeRelation", "Store"]
