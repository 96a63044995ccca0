"""The one exception that is meant for users, and how a command shows it."""

import difflib
import errno
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class CausalShiftError(Exception):
    """Bad parameters, data or state. The message names the cause and is shown without a traceback."""


def suggest(name: str, known: Iterable[str]) -> str:
    """Return " Did you mean 'x'?" for the nearest known name, or "" when none is near."""
    folded = {candidate.casefold(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.casefold(), folded, n=1)
    return f" Did you mean {folded[nearest[0]]!r}?" if nearest else ""


def notice(message: str) -> None:
    """Tell the user something that does not stop the run."""
    print(f"Note: {message}", file=sys.stderr, flush=True)


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turn the failures that a user can mend into one message and exit status 1."""
    try:
        yield
    except CausalShiftError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        if _disk_is_full(error):
            sys.exit("Error: the disk is full. Free some space and run the command again; finished work is kept.")
        if isinstance(error, PermissionError):
            sys.exit(f"Error: no permission to use {error.filename}.")
        raise


def _disk_is_full(error: OSError) -> bool:
    codes = (errno.ENOSPC, errno.EDQUOT)
    if isinstance(error, shutil.Error):  # copytree gathers its failures as text
        return any(f"[Errno {code}]" in str(error) for code in codes)
    return error.errno in codes
