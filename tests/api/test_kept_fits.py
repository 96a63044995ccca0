import numpy as np
import pytest
from tiny_shifts import sentences
from tiny_texts import save_bert

from causalshift import audit
from causalshift.api import kept_fits
from causalshift.api.subject import user_runtime
from causalshift.stats.linear import logistic


def test_each_argument_gives_a_solution_of_its_own(tmp_path, monkeypatch):
    monkeypatch.setenv("CAUSALSHIFT_WORK", str(tmp_path))
    rng, kept = np.random.default_rng(0), kept_fits.KeptLogistic(user_runtime())
    first, other = (
        [rng.normal(size=(30, 4)), rng.integers(3, size=30), rng.random(30), rng.random((30, 3)), l2, iterations]
        for l2, iterations in ((0.1, 50), (0.5, 1))
    )
    for place in range(len(first) + 1):
        given = [*first[:place], *other[place : place + 1], *first[place + 1 :]]
        for found, expected in zip(kept(*given), logistic(*given), strict=True):
            np.testing.assert_array_equal(found, expected)


def test_a_second_audit_solves_nothing_and_says_the_same(tmp_path, monkeypatch):
    monkeypatch.setenv("CAUSALSHIFT_WORK", str(tmp_path / "work"))
    data, backbone = sentences(0.9, 200), save_bert(tmp_path / "bert")
    first = audit(*data, backbone=backbone)
    assert list((tmp_path / "work").rglob("logistic.npz"))
    monkeypatch.setattr(kept_fits, "logistic", lambda *_: pytest.fail("solved again"))
    second = audit(*data, backbone=backbone)
    assert str(second) == str(first) and second.tested.equals(first.tested)
