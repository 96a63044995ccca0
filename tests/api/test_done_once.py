"""Work that several labels, two models or many edits can share. Calls are counted, and time is not."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from tiny_loans import SAID, TABLE, Y
from tiny_vectors import tied

from causalshift import RobustClassifier, audit
from causalshift.api import classification, partial_labels
from causalshift.core import values
from causalshift.data import forms
from causalshift.detect import groundwork, probe


@pytest.fixture
def spy(monkeypatch):
    def on(module, name):
        monkeypatch.setattr(module, name, counter := mock.Mock(wraps=getattr(module, name)))
        return counter

    return on


def test_several_labels_share_the_parsed_columns_and_one_join(spy):
    parsed, joined = spy(values, "values_of"), spy(partial_labels, "joined_rows")
    ticks, there = pd.DataFrame({"a": Y, "b": SAID, "c": Y[::-1]}), TABLE.assign(id=[f"n{row}" for row in TABLE.index])
    known = ticks.assign(id=there["id"], b=["#N/A"] * 30 + list(SAID[30:]))[:50][::-1]
    result = audit(TABLE, ticks, task="multilabel", deployment=there, deployment_labels=known)
    assert (parsed.call_count, joined.call_count) == (2, 1)
    assert [each["forecast"]["labels"] for each in result._record["targets"].values()] == [50, 20, 50]


def test_an_earlier_model_shares_the_groundwork(spy):
    inputs, labels, cues = tied(count=200)
    latents, giveaways = spy(groundwork, "Latents"), spy(groundwork, "giveaways")
    assert audit(inputs, labels, cues, before=cues).comparison["cost"] == 0
    assert latents.call_count == giveaways.call_count == 1


def test_a_wrapped_fit_fills_a_matrix_in_once_and_fits_one_probe(spy):
    filled, fitted = spy(forms, "_filled_in"), spy(probe, "fit_linear")
    inputs = sparse.csr_array(np.c_[TABLE["score"], Y[::-1]])
    assert RobustClassifier(LogisticRegression()).fit(inputs, Y)._reference
    assert (filled.call_count, fitted.call_count) == (1, probe.FOLDS)


def test_answers_to_edits_are_matched_as_the_first_were_and_in_their_spelling(spy):
    matched, tested = spy(classification, "as_classes"), np.arange(len(Y)) >= 120
    labels = np.where(tested, np.array(["cat", "dog"])[Y], np.array(["CAT", "DOG"])[Y])
    split = {"split": np.where(tested, "test", "train")}
    result = audit(TABLE, labels, metadata=split, model=lambda rows: (rows["branch"] == "west").to_numpy(int))
    assert result.asked and not result.warnings and matched.call_count == 1
