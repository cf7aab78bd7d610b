"""audit."""

from unjoin.api.base import Verbs


class Auditing(Verbs):
    pass
