"""Ctrl-C without a traceback. Every entry point loads this first, so it imports little."""

import atexit
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

INTERRUPTED = 128 + signal.SIGINT


def interruptible(work: Callable[[], int | None]) -> int:
    """The exit status of a process's whole `work`, or INTERRUPTED.

    Libraries turn a KeyboardInterrupt into an ImportError, a RuntimeError or an exit of their own. So once Ctrl-C has
    been pressed, any failure is put down to it.
    """
    presses: list[int] = []

    def interrupt(number: int, frame: FrameType | None) -> None:
        presses.append(number)
        if not _loads_an_extension(frame):
            raise KeyboardInterrupt
        _press_again()

    try:
        with on_interrupt(interrupt), _not_lost_in_finalisers():
            release_interrupts()
            return work() or 0
    except BaseException as error:
        if presses or isinstance(error, KeyboardInterrupt):
            return INTERRUPTED
        raise
    finally:
        # The last to be registered runs first, before the libraries' own, which take a while.
        atexit.unregister(_end_at_once)
        atexit.register(_end_at_once)


@contextmanager
def on_interrupt(handler: Callable[[int, Any], object]) -> Iterator[None]:
    """Handle Ctrl-C within the block, unless the process ignores it, as one that was started with & does."""
    earlier = signal.getsignal(signal.SIGINT)
    if not callable(earlier) or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, earlier)


@contextmanager
def interrupts_held() -> Iterator[None]:
    """Ctrl-C waits until the block ends. In a process that the block starts, it waits for `release_interrupts`."""
    if sys.platform == "win32":
        yield
        return
    earlier = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, earlier)


def release_interrupts() -> None:
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])


@contextmanager
def _not_lost_in_finalisers() -> Iterator[None]:
    """Python prints and drops an exception in a `__del__` or a weak reference's callback, of which imports run many."""
    earlier = sys.unraisablehook

    def hook(dropped: Any) -> None:
        if not isinstance(dropped.exc_value, KeyboardInterrupt):
            return earlier(dropped)
        _press_again()

    sys.unraisablehook = hook
    try:
        yield
    finally:
        sys.unraisablehook = earlier


def _loads_an_extension(frame: FrameType | None) -> bool:
    """An exception there makes Rust panic, and C++ abort."""
    while frame and not frame.f_code.co_qualname.startswith("ExtensionFileLoader."):
        frame = frame.f_back
    return frame is not None


def _press_again() -> None:
    later = threading.Timer(0.05, signal.raise_signal, [signal.SIGINT])
    later.daemon = True
    later.start()


def _end_at_once() -> None:
    if callable(signal.getsignal(signal.SIGINT)):
        signal.signal(signal.SIGINT, signal.SIG_DFL)
