"""The quick form runs with the other tests. `scripts/faults` runs the full one."""

import os

FULL = os.environ.get("SESSIONTREE_FAULTS") == "full"


def sized(quick, full):
    return full if FULL else quick
