"""`python -m dvc`, except that Ctrl-C and a full disk give no traceback even before DVC's own handlers are in place."""

import sys

from causalshift.execution.interrupts import interruptible


def _dvc() -> int:
    from causalshift.errors import plain_errors

    with plain_errors():
        from dvc.cli import main

        return main(sys.argv[1:])


if __name__ == "__main__":
    sys.exit(interruptible(_dvc))
