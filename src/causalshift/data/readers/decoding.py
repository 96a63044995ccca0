"""Decode many images in threads, in order, with only a few in memory."""

import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import numpy as np
from tqdm import tqdm

from causalshift.config.data import Resize
from causalshift.data.examples import Examples, Unreadable
from causalshift.data.readers.images import read_image

CHUNK = 16
MAX_THREADS = 4  # each may hold a full-size picture, and small ones are bound by the interpreter


def read_images(examples: Examples, size: int, resize: Resize) -> Iterator[np.ndarray | Unreadable]:
    """For each row, uint8 [size, size, 3] or the reason why not, behind a progress bar. An array is decoded already."""

    def attempt(source: Path | bytes | np.ndarray) -> np.ndarray | Unreadable:
        try:
            return source if isinstance(source, np.ndarray) else read_image(source, size, resize)
        except Unreadable as error:
            # A fresh exception, since the traceback would keep the half-decoded picture alive.
            return Unreadable("an image" if isinstance(source, bytes) else str(source), error.reason)

    threads = min(MAX_THREADS, os.cpu_count() or 1)
    sources = examples.items()
    pending: deque[Future[list[np.ndarray | Unreadable]]] = deque()
    bar = tqdm(total=len(examples), desc="Reading images", unit=" images", disable=None, leave=False)
    with ThreadPoolExecutor(threads) as pool, bar:
        while True:
            while len(pending) < 2 * threads and (chunk := list(islice(sources, CHUNK))):
                pending.append(pool.submit(list, map(attempt, chunk)))
            if not pending:
                return
            done = pending.popleft().result()
            bar.update(len(done))
            yield from done
