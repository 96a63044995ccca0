from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from causalshift.config.shortcuts import Overrides
from causalshift.evaluation.verdict import Choice, choose
from causalshift.reports import wording
from causalshift.reports.answer import Case, headline
from causalshift.shortcuts.stored import SplitDetection
from causalshift.stats.intervals import paired_lead
from causalshift.stats.metrics import auroc, spread, summarise, wilson_interval

N = 400


def fits(right, test_right=0, selection="val_accuracy", seeds=3):
    """Fits that get the first so many validation and test examples right."""
    arrays = {"val_correct": np.arange(N) < right, "test_correct": np.arange(N) < test_right}
    return [
        SimpleNamespace(
            selection=selection,
            weights=np.full(N, 1 / N),
            test_weights=np.ones(N),
            score=right / N,
            val_units=None,
            test_units=None,
            **arrays,
        )
    ] * seeds


def test_one_seed_gives_the_interval_of_the_examples():
    lead = paired_lead(np.array([[1.0, 0, 0, 1]]))
    assert (lead.mean, lead.low) == pytest.approx((0.5, 0.5 - 3.182446 * 0.25))


def test_seeds_that_disagree_widen_the_interval():
    lead = paired_lead(np.repeat([[0.1], [0.2], [0.3]], 50, 1))
    assert (lead.mean, lead.high) == pytest.approx((0.2, 0.2 + 4.302653 * 0.1 / 3**0.5))
    assert not lead.clear


def test_the_interval_covers_no_lead_nineteen_times_in_twenty():
    rng = np.random.default_rng(0)
    leads = [paired_lead(rng.normal(size=(3, 100)) / 3 + 0.02 * rng.normal(size=(3, 1))) for _ in range(400)]
    assert np.mean([lead.low < 0 < lead.high for lead in leads]) > 0.93


def test_related_examples_widen_the_interval():
    differences = np.array([[1.0, 0, 0, 1]])
    copied = paired_lead(differences.repeat(25, 1), units=np.arange(4).repeat(25))
    assert copied.low == pytest.approx(paired_lead(differences).low)


def test_a_lead_within_the_noise_ships_only_against_a_shortcut():
    split = {"erm": fits(300), "causal": fits(302)}
    assert [choose([split], shortcut).ship for shortcut in (False, True)] == ["erm", "causal"]


def test_the_repair_that_won_the_trials_ships_unless_it_is_clearly_beaten():
    def shipped(right, **options):
        return choose(
            [{"erm": fits(200), "causal": fits(right), "invariant": fits(300)}], True, ["invariant"], **options
        )

    assert (shipped(302).ship, shipped(302).top) == ("invariant", "causal")
    assert (shipped(350).ship, shipped(350, blind=True).ship) == ("causal", "invariant")


def test_with_no_shortcut_a_better_score_is_not_bought_with_accuracy():
    split = {"erm": fits(320), "balanced": fits(296), "causal": fits(320)}
    # The balanced model trades 40 rows of the common class for 16 of the rare one, which weigh ten times as much.
    weights, rows = np.where(np.arange(N) >= 320, 10.0, 1.0), np.arange(N)
    split["balanced"][0].val_correct = (rows >= 40) & (rows < 336)
    for own in split.values():
        own[0].weights = weights / weights.sum()
        own[0].score = own[0].weights @ own[0].val_correct
    choice = choose([split], False)
    assert (choice.ship, choice.too_costly) == ("erm", ("balanced",))
    assert choose([split], False, overrides=Overrides(max_cost=10)).ship == choose([split], True).ship == "balanced"


def test_a_method_that_costs_more_than_the_cap_is_not_shipped():
    split = {"erm": fits(300), "causal": fits(280), "irm": fits(296)}
    for name, score in (("causal", 0.9), ("irm", 0.8)):
        split[name][0].score = score
    choices = [choose([split], True, overrides=Overrides(max_cost=cap)) for cap in (5, 4.9, 0)]
    assert [(each.ship, each.too_costly) for each in choices] == [
        ("causal", ()),
        ("irm", ("causal",)),
        ("erm", ("causal", "irm")),
    ]


@pytest.mark.parametrize(("tested", "high", "said"), [(0.49, 0.52, True), (0.9, 0.92, False), (0.8, 0.96, False)])
def test_a_large_and_sure_fall_is_in_the_headline_whatever_the_outcome(tested, high, said):
    rows = pd.DataFrame(
        [{"method": "erm", "seed": 0, "holdout": "west", "val_accuracy": 0.97, "accuracy": tested, "high": high}]
    )
    case = Case(Choice("erm", "causal"), [SplitDetection(cue_values=2, testable=True)], rows)
    fall = "Even so, ERM falls from 97% in validation to 49% on the test data. " * said
    assert headline(case) == f"No shortcut was found. {fall}No method beat ERM: ship erm."


def test_test_results_have_no_say():
    choice = choose([{"erm": fits(200, 400), "causal": fits(300, 0), "irm": fits(250, 400)}], shortcut=False)
    assert (choice.ship, choice.score.mean, choice.test_accuracy.mean) == (
        "causal",
        pytest.approx(0.25),
        pytest.approx(-1),
    )
    assert "100.0 points below ERM" in wording.comparison(choice, 3)[2]


def test_oracles_ablation_rows_and_skipped_methods_are_not_shipped():
    others = {"tuned": fits(400, selection="oracle"), "ablation-I": fits(400), "eiil": fits(400, seeds=2)}
    assert choose([{"erm": fits(300), "causal": fits(200), **others}], shortcut=True).ship == "erm"


def test_without_erm_there_is_no_claim_against_it():
    choice = choose([{"causal": fits(200), "irm": fits(300)}], shortcut=False)
    assert choice.ship == "irm"
    assert "-S compare.erm.enabled=true" in wording.comparison(choice, 3)[0]


def test_one_seed_has_no_spread():
    assert [spread(pd.Series(each)) for each in ([0.5], [0.4, 0.6], [np.nan])] == ["50.0", "50.0 ± 14.1", "n/a"]


def test_wilson_interval():
    assert wilson_interval(8, 10) == pytest.approx((0.490162, 0.943318), abs=1e-5)


def test_auroc_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    labels, probabilities = rng.integers(3, size=60), rng.dirichlet(np.ones(3), 60)
    assert auroc(labels, probabilities) == pytest.approx(roc_auc_score(labels, probabilities, multi_class="ovr"))
    assert auroc(np.zeros(60, int), probabilities) is None


def test_summary_of_a_model_that_says_one_class():
    summary = summarise(["a", "a", "a", "new"], np.tile([0.95, 0.05], (4, 1)), ["a", "b"])
    assert [summary[key] for key in ("accuracy", "balanced_accuracy", "ece")] == pytest.approx([0.75, 0.5, 0.2])
    assert summary["confusion"] == [["a", "a", 3], ["new", "a", 1]]
    assert summary["one_class"]
