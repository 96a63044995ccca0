"""RobustClassifier, as scikit-learn uses it and as an export."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from tiny_exports import command
from tiny_vectors import records, tied

from causalshift import CausalShiftError, RobustClassifier, audit, load

pytestmark = pytest.mark.filterwarnings("ignore:Skipping check")


def test_it_passes_scikit_learns_checks():
    check_estimator(RobustClassifier(steps=20))


def test_it_repairs_a_shortcut_unless_told_to_keep_it_and_is_exported(capsys):
    (values, labels, cues), (new, truth, _) = tied(), tied(0.0, seed=1)
    model = RobustClassifier(steps=150).fit(values, labels, environments=cues)
    assert (model.outcome_, model.findings_[0]["name"]) == ("found", "environments")
    kept = RobustClassifier(steps=150, keep="environments").fit(values, labels, cues)
    assert model.score(new, truth) > max(0.8, kept.score(new, truth) + 0.15)

    exported = load(model.save("model"))
    np.testing.assert_allclose(exported.predict(new)["confidence"], model.predict_proba(new).max(1), atol=1e-5)
    assert "never tested" in Path("model/README.md").read_text()
    assert audit(values, labels, model="model").outcome != "found"
    worst = exported.evaluate((new, truth))["worst_group"]
    assert worst == pytest.approx(min(model.score(new[truth == each], truth[truth == each]) for each in (0, 1)))
    np.save("new.npy", new)
    pd.DataFrame({"label": truth}).to_csv("new.csv", index=False)
    gate = "evaluate", "model", "new.npy", "--labels", "new.csv", "--fail-under"
    assert (command(*gate, worst), command(*gate, worst + 0.01, "--out", "s.json")) == (0, 3)
    assert json.loads(Path("s.json").read_bytes())["worst_group"] == worst and "from 0 to 1" in command(*gate, 80)
    with pytest.raises(CausalShiftError, match="not int"):
        exported.evaluate(3)


def test_it_works_in_a_pipeline_under_cross_validation():
    values, labels, cues = tied(0.5, 400)
    steps = make_pipeline(StandardScaler(), RobustClassifier(steps=60))
    assert cross_val_score(steps, values, labels, cv=2, params={"robustclassifier__environments": cues}).mean() > 0.8


def test_a_data_frame_may_have_categories_and_gaps():
    table = records()
    inputs, trains = table[["dose", "site"]], table["split"] == "train"
    model = RobustClassifier(steps=150).fit(inputs[trains], table["label"][trains])
    assert model.findings_[0]["name"] == "site" and model.score(inputs[~trains], table["label"][~trains]) > 0.8
    assert load(model.save("model")).predict(table)["prediction"].tolist() == model.predict(inputs).tolist()
    with pytest.raises(CausalShiftError, match="no column 'site'"):
        model.predict(table[["dose"]])


def test_the_notebook_runs():
    notebook, names = Path(__file__).parents[2] / "examples" / "audit.ipynb", {}
    for cell in json.loads(notebook.read_bytes())["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert names["result"].outcome == "found" and names["repaired"] > names["ordinary"] + 0.1
