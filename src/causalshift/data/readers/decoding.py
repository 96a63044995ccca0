"""Decode many images in threads, in order, with only a few in memory."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import TypeVar

import numpy as np
from tqdm import tqdm

from causalshift.config.data import Resize
from causalshift.data.examples import Examples, Unreadable
from causalshift.data.readers.images import read_image
from causalshift.data.readers.provenance import provenance_of

CHUNK = 16
MAX_THREADS = 4  # each may hold a full-size picture, and small ones are bound by the interpreter
Source = Path | bytes | np.ndarray
Decoded = TypeVar("Decoded")


def read_images(examples: Examples, size: int, resize: Resize) -> Iterator[np.ndarray | Unreadable]:
    """For each row, uint8 [size, size, 3] or the reason why not, behind a progress bar. An array is decoded already."""
    return _in_threads(examples, lambda source: _attempt(source, size, resize))


def read_with_provenance(
    examples: Examples, size: int, resize: Resize
) -> Iterator[tuple[np.ndarray | Unreadable, dict[str, str]]]:
    """The same, each with what its file tells of how it was recorded."""

    def decode(source: Source) -> tuple[np.ndarray | Unreadable, dict[str, str]]:
        pixels = _attempt(source, size, resize)
        return pixels, {} if isinstance(pixels, Unreadable) else provenance_of(source, pixels)

    return _in_threads(examples, decode)


def _attempt(source: Source, size: int, resize: Resize) -> np.ndarray | Unreadable:
    try:
        return source if isinstance(source, np.ndarray) else read_image(source, size, resize)
    except Unreadable as error:
        # A fresh exception, since the traceback would keep the half-decoded picture alive.
        return Unreadable("an image" if isinstance(source, bytes) else str(source), error.reason)


def _in_threads(examples: Examples, decode: Callable[[Source], Decoded]) -> Iterator[Decoded]:
    threads = min(MAX_THREADS, os.cpu_count() or 1)
    sources = examples.items()
    pending: deque[Future[list[Decoded]]] = deque()
    bar = tqdm(total=len(examples), desc="Reading images", unit=" images", disable=None, leave=False)
    with ThreadPoolExecutor(threads) as pool, bar:
        while True:
            while len(pending) < 2 * threads and (chunk := list(islice(sources, CHUNK))):
                pending.append(pool.submit(list, map(decode, chunk)))
            if not pending:
                return
            done = pending.popleft().result()
            bar.update(len(done))
            yield from done
