import numpy as np
import pytest
from scipy.special import softmax

from causalshift.bias import bias_models
from causalshift.bias.named_biases import longest_run, measures, named_bias, words
from causalshift.errors import CausalShiftError
from causalshift.inputs.kinds.images import Images
from causalshift.inputs.kinds.text import Texts


def test_words_do_not_depend_on_how_a_text_was_tokenised():
    assert words("He didn't go, and cannot.") == words("he did n't go , and can not .")
    assert words("Isn’t Köln’s") == ["is", "not", "köln", "s"]


def test_measures_by_hand():
    premise = "The doctor near the actor danced."
    assert longest_run(list("abcabcd"), list("xbcdab")) == 3
    assert measures("subsequence", (premise, "The actor danced.")) == [1, 1, 1]
    assert measures("overlap", (premise, "The doctor danced.")) == pytest.approx([1, 1, 0, 0, 2 / 3, 1 / 2])
    assert measures("overlap", (premise, "A doctor sang")) == pytest.approx([0, 1 / 3, np.log(3), 0, 1 / 3, 0])
    assert [measures("negation", each)[0] for each in (("No.", "A knot"), ("Yes", "It isn't"), ("never",))] == [0, 1, 1]
    assert not any(measures("overlap", (premise, "..."))[:2])


def test_a_field_goes_by_its_place_or_its_column():
    fields = ("evidence", "Claim")
    assert [named_bias(name, Texts(fields=fields)).field for name in ("first_only", "claim_only", "second_only")] == [
        0,
        1,
        1,
    ]


@pytest.mark.parametrize(
    ("name", "fields", "said"),
    [
        ("overlap", ("text",), "single texts, which have no bias 'overlap'. They have: prior, negation."),
        ("negation", (), "images, which have no bias 'negation'"),
        ("mean_colour", ("a", "b"), "pairs of texts, which have no bias 'mean_colour'"),
        ("mean_color", (), "Did you mean 'mean_colour'?"),
    ],
)
def test_a_bias_that_the_data_cannot_have_is_refused(name, fields, said):
    with pytest.raises(CausalShiftError) as refused:
        named_bias(name, Texts(fields=fields) if fields else Images(size=8, resize="crop"))
    assert said in str(refused.value)


def test_the_usual_label_is_not_merely_the_commonest():
    labels, present = np.array([0] * 8 + [1] * 2), np.arange(10) >= 5
    assert bias_models.usual_label(present, labels, 2) == 1
    assert bias_models.usual_label(present & False, labels, 2) is None


def test_calibration_brings_an_overconfident_model_down_to_how_often_it_is_right():
    said = np.arange(2000) % 2
    labels = np.where(np.arange(2000) < 1600, said, 1 - said)
    rows = np.arange(2000)
    assert np.exp(bias_models.calibrated(30.0 * np.eye(2)[said], labels, rows)).max(1) == pytest.approx(0.8, abs=0.01)
    worse_than_nothing = bias_models.calibrated(np.eye(2)[1 - said], labels, rows)
    assert np.exp(worse_than_nothing) == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("model", ["logistic", "mlp"])
def test_a_small_model_copes_with_absent_classes(model):
    seen = bias_models.ngrams(["a good film", "a bad film"] * 20)
    opinion = bias_models.small_opinion(model, seen, np.array([2, 0] * 20), seen[:2], 3, 0)
    assert opinion.argmax(1).tolist() == [2, 0] and np.isfinite(opinion).all()
    alone = bias_models.small_opinion(model, seen[:2], np.array([1, 1]), seen[:1], 3, 0)
    assert softmax(alone[0]) == pytest.approx([0.2, 0.6, 0.2])
    assert bias_models.ngrams(["?", "!"]).shape == (2, 1)


def test_judging_and_both_directions_of_choice_by_hand():
    opinion, labels = np.log([[0.8, 0.2], [0.8, 0.2], [0.8, 0.2], [0.4, 0.6]]), np.array([0, 0, 1, 1])
    judged = bias_models.judge(opinion, labels, labels == 0, labels == 2)
    loss = -np.log(0.8 * 0.8 * 0.2 * 0.6) / 4
    assert judged == {"accuracy": 0.75, "balanced": 0.75, "easy": 1, "challenge": None, "log_loss": pytest.approx(loss)}
    models = {
        "small": {"easy": 0.9, "challenge": 0.1, "log_loss": 0.6},
        "same": {"easy": 0.9, "challenge": 0.1, "log_loss": 0.5},
        "large": {"easy": 1.0, "challenge": 0.4, "log_loss": 0.4},
    }
    assert bias_models.choices(models) == {"purest": "same", "challenge": "large"}
