"""From a decomposition to the SQL that builds it and takes it down again.

layout says where each column is stored, placement where each dependent object goes, queries what the view is, copies
and proofs how rows are moved and checked, writes what a write through the view does, and steps puts these in order.
An engine overrides `Ddl`.
"""

from unjoin.engines.ddl.base import Ddl

__all__ = ["Ddl"]
