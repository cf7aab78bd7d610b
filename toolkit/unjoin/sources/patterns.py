"""Tells a glob from a path."""

import os
import re

MAGIC = re.compile(r"[*?\[]")


def is_pattern(name: str) -> bool:
    """A file that is really called `t[1].csv` is no pattern."""
    return bool(MAGIC.search(name)) and not os.path.lexists(name)
