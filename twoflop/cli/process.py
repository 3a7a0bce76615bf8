"""Settings that make a short run faster, and that only the owner of a process may choose."""

import gc
import os
import sys

# New objects between two garbage collections. Modules and circuits stay, so Python's 700 is waste.
_COLLECTION_INTERVAL = 100_000


def tune_process() -> None:
    gc.set_threshold(_COLLECTION_INTERVAL)
    # As numpy is imported, OpenBLAS starts a thread on each core, which would spin for 0.1 s.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")


def freeze_objects() -> None:
    """In a tuned process, keep all that exists from being collected, also as Python exits.

    Taking the modules apart is a sixth of a small run. Call this before the design is read: slang's
    bindings, and perhaps those that a user's Python imports, report what is left as leaks.
    """
    if gc.get_threshold()[0] == _COLLECTION_INTERVAL and "pyslang" not in sys.modules:
        gc.freeze()
