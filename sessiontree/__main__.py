"""`python -m sessiontree` is the `sessiontree` command."""

import sys

from sessiontree.cli import main

if __name__ == "__main__":
    sys.exit(main())
