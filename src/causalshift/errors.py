"""The one exception that is meant for users, and how a command shows it."""

import difflib
import errno
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

# Rust, C++, SQLite, `copytree` and other processes give a failed write's cause only as text. The last line is how
# numpy and torch report any short write.
_DISK_FULL = re.compile(
    rf"No space left on device|Dis[ck] quota exceeded|(?:Errno|os error) (?:{errno.ENOSPC}|{errno.EDQUOT})\b"
    r"|database or disk is full|No usable temporary directory"
    r"|\d+ requested and \d+ written|PytorchStreamWriter failed|inline_container.*unexpected pos"
)
_TOO_LARGE = re.compile(rf"File too large|(?:Errno|os error) {errno.EFBIG}\b")
_AGAIN = "and run the command again; finished work is kept."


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
def quoting(who: str) -> Iterator[None]:
    """Around a call of the user's own code, which may raise anything."""
    try:
        yield
    except Exception as error:
        raise CausalShiftError(f"{who} raised {type(error).__name__}: {error}") from error


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turn the failures that a user can mend into one message and exit status 1."""
    try:
        yield
        if sys.stdout:
            with suppress(BrokenPipeError):
                sys.stdout.flush()  # it may be a file on the full disk
    except Exception as error:
        if message := machine_fault(error):
            _drop_unwritable_output()
            sys.exit(f"Error: {message}")
        if isinstance(error, CausalShiftError):
            sys.exit(f"Error: {error}")
        raise


def machine_fault(error: BaseException) -> str | None:
    """The message for a want of space or permission, whichever exception a library has wrapped it in."""
    # Our own messages quote the user's data, which may hold any words.
    said = "\n".join(str(each) for each in _causes(error) if not isinstance(each, CausalShiftError))
    if _DISK_FULL.search(said):
        return f"the disk is full. Free some space {_AGAIN}"
    if _TOO_LARGE.search(said):
        return f"a file is too large for the disk, or for `ulimit -f`. Give it more space {_AGAIN}"
    if "disk I/O error" in said:  # all that SQLite says when it cannot grow a log
        return f"a write failed, and the disk may be full. Free some space {_AGAIN}"
    if isinstance(error, PermissionError):
        return f"no permission to use {error.filename}."
    return None


def _causes(error: BaseException | None) -> list[BaseException]:
    chain: list[BaseException] = []
    while error is not None and error not in chain:
        chain.append(error)
        error = error.__cause__ if error.__suppress_context__ else error.__context__
    return chain


def _drop_unwritable_output() -> None:
    """Python would try it again as it ends, and print that failure."""
    try:
        if sys.stdout:
            sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
