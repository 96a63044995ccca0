"""The groups that are inferred from each seed's reference model."""

import pytest
from tiny_projects import candidates_of, run, set_params, training_steps

from causalshift.data.store.prepared import read_splits
from causalshift.stages import layout
from causalshift.stages.artifacts.environments import read_between_seeds, read_detection

pytestmark = pytest.mark.xdist_group("tiny")


def test_groups_are_inferred_only_for_methods_that_are_on_and_retrain_no_other(project):
    (split,) = read_splits(layout.PREPARED)
    before = read_detection(split, 0).table
    keys = [candidates_of(name)[0].fit().key for name in ("erm", "eiil")]
    assert "eiil" in before and not {"eiil_mlp", "clusters"} & set(before)

    drawn = {"objective": "groupdro", "search": {"ranges": {"train.groups": {"choice": [["clusters"]]}}}}
    set_params({"compare.eiil_mlp.enabled": True, "compare.drawn": drawn})
    with training_steps() as steps:
        run("environments")
    after = read_detection(split, 0).table
    assert not steps and after[before.columns].equals(before)
    assert after["eiil_mlp"].nunique() > 1 and after["clusters"].nunique() == 3
    assert list(read_between_seeds(split)["agreement"]) == ["inferred", "eiil", "eiil_mlp", "clusters"]
    assert [candidates_of(name)[0].fit().key for name in ("erm", "eiil")] == keys
