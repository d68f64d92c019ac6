"""Runs the command line from a checkout."""

import sys
from pathlib import Path

if __name__ == "__main__":
    # With the checkout itself on the path, its `datasets` folder could pass for Hugging Face's.
    checkout = Path(__file__).resolve().parent
    sys.path[:] = [str(checkout / ".dev"), *(entry for entry in sys.path if entry != str(checkout))]

    from graphprompt_bench.benchmark.cli import main

    sys.exit(main())
