"""The `unjoin` program."""

import atexit
import gc
import os
import sys


def run() -> None:
    # Importing and exiting otherwise spend a fifth of a second searching the libraries' own objects for garbage.
    gc.set_threshold(100_000, 50, 100)
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # we use no more, and starting them slows NumPy's import
    try:
        from unjoin.cli import main

        main()
    except Exception as error:  # a fault of ours or of the installation; Python's own status for it would mean "no"
        sys.excepthook(type(error), error, error.__traceback__)
        sys.exit(2)


if __name__ == "__main__":
    run()
