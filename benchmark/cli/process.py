"""Settings that last as long as a process. The command line owns its process, and the library does not."""

import atexit
import gc
import sys


def prepare_to_report() -> None:
    """For a command that reads and prints. It makes many objects and no cycles worth collecting."""
    gc.disable()
    atexit.register(gc.freeze)


def prepare_to_compute() -> None:
    """Imports torch, and sets the garbage collector and the allocator up for a short life of computing."""
    # Importing torch makes a million objects that live to the end. The collector need never look at them.
    gc.disable()
    from graphprompt_bench.benchmark.core.device import keep_freed_memory

    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()
    atexit.register(_skip_last_collection)
    keep_freed_memory()


def _skip_last_collection() -> None:
    """It saves half a second. But Triton would report each of its uncollected objects as a leak."""
    if "triton" in sys.modules:
        gc.unfreeze()
    else:
        gc.freeze()
