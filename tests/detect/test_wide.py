"""Nothing may hold a float for each pair of columns. Memory is measured, and time is not."""

import tracemalloc

import numpy as np

from causalshift.detect.rest import SAME_EVIDENCE, alike_rows


def test_a_wide_tables_columns_are_compared_a_block_at_a_time(monkeypatch):
    monkeypatch.setattr("causalshift.detect.rest.BLOCK", 100)
    evidence = np.random.default_rng(0).normal(size=(width := 2003, 5))
    evidence /= np.linalg.norm(evidence, axis=1, keepdims=True)
    tracemalloc.start()
    try:
        packed, peak = alike_rows(evidence), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2 * width**2
    np.testing.assert_array_equal(np.unpackbits(packed, 1, width), np.abs(evidence @ evidence.T) >= SAME_EVIDENCE)
