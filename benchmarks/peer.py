"""Runs one of Desbordante's algorithms on a CSV file: `python peer.py ALGORITHM FILE SECONDS`.

It prints the seconds taken, loading included, and the number of results. An alarm ends it at the cap.
"""

import signal
import sys
import time

import desbordante

ALGORITHMS = {
    "HyFD": (desbordante.fd.algorithms.HyFD, {"threads": 2}, "get_fds"),
    "Pyro": (desbordante.fd.algorithms.Pyro, {"threads": 2, "error": 0.0}, "get_fds"),
    "HPIValid": (desbordante.ucc.algorithms.HPIValid, {}, "get_uccs"),
}


def main(name, path, cap):
    make, options, results = ALGORITHMS[name]
    algorithm = make()
    signal.setitimer(signal.ITIMER_REAL, float(cap))
    start = time.perf_counter()
    algorithm.load_data(table=(path, ",", True))
    algorithm.execute(**options)
    seconds = time.perf_counter() - start
    signal.setitimer(signal.ITIMER_REAL, 0)
    print(seconds, len(getattr(algorithm, results)()))


if __name__ == "__main__":
    main(*sys.argv[1:])
