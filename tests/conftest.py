import os
from pathlib import Path

import pytest

os.environ.setdefault("OMP_NUM_THREADS", "1")

REAL_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture
def real_data():
    """A folder of real data sets beside the checkout. Tests that need it skip without it."""
    if not REAL_DATA.is_dir():
        pytest.skip("the real data sets are not beside this checkout")
    return REAL_DATA


@pytest.fixture(autouse=True)
def own_work_folder(monkeypatch):
    monkeypatch.delenv("CAUSALSHIFT_WORK", raising=False)
