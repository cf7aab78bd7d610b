"""inspect, check and verify."""

from unjoin.api.base import Verbs


class Checking(Verbs):
    pass
