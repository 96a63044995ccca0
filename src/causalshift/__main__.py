"""`python -m causalshift`."""

import sys

from causalshift.cli import main

if __name__ == "__main__":
    sys.exit(main())
