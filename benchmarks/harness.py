"""What the benchmarks share. Each benchmark is a module whose `run()` yields `Result`s."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

CACHE = Path(os.environ.get("UNJOIN_BENCH_CACHE", Path(__file__).parent / ".cache"))


@dataclass(frozen=True)
class Result:
    """Our figure beside a peer's or a baseline's from the same run. Less is better in both."""

    case: str
    ours: float
    baseline: float | None = None
    target: float | None = None
    """The least `baseline / ours` that meets the goal."""
    unit: str = "s"
    note: str = ""


def data(relative):
    """A file of the public data sets."""
    if "UNJOIN_DATA" not in os.environ:
        sys.exit("set UNJOIN_DATA to the folder of public data sets")
    return Path(os.environ["UNJOIN_DATA"], relative)


def cached(name, build):
    """A generated input, which `build(path)` writes the first time it is needed."""
    path = CACHE / name
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f"partial-{os.getpid()}-{path.name}")
        build(partial)
        partial.rename(path)
    return path


def best_of(action, repeats=3, patience=5.0):
    """The shortest wall time of some runs of `action()`. Slow actions are not repeated."""
    times = []
    while len(times) < repeats and sum(times) < patience:
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return min(times)


# A child's peak memory starts at its parent's, so a small process stands between.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
print(os.waitstatus_to_exitcode(status), time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6)
"""


def process(*command, ok=(0,)):
    """Run a command. Return its wall time in seconds and its peak memory in MB."""
    report = subprocess.check_output([sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)], text=True)
    status, seconds, peak = report.split()
    if int(status) not in ok:
        raise subprocess.CalledProcessError(int(status), command)
    return float(seconds), float(peak)


def unjoin(*arguments, ok=(0,)):
    """Time the whole `unjoin` process, as `process` does."""
    return process(sys.executable, "-m", "unjoin", *arguments, ok=ok)
