"""`causalshift monitor`, and what an export carries for it."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from safetensors.numpy import load_file
from tiny_exports import command
from tiny_shifts import embeddings, loans

from causalshift import RobustClassifier, load

OLD_EXPORT = Path(__file__).parents[1] / "released" / "export"


def monitored(data, *words):
    status = command("monitor", "export", data, "--out", "out", "--fail-on", "suspected", *words)
    return status, json.loads(Path("out/audit.json").read_bytes())


def test_a_batch_fails_the_gate_only_when_a_link_has_changed():
    table, labels = loans(0.92)
    model = RobustClassifier().fit(table, labels)
    model.save("export")
    for tie, status in ((0.92, 0), (0.5, 3)):
        there, truth = loans(tie, 600, 1)
        there.to_csv("batch.csv", index=False)
        found, record = monitored("batch.csv")
        assert found == status and [each["name"] for each in record["findings"]] == ["branch"] * bool(status)
        assert record["forecast"]["low"] - 0.01 <= model.score(there, truth) <= record["forecast"]["high"] + 0.01
        assert pd.read_csv("out/deployment.csv")["prediction"].tolist() == model.predict(there).tolist()
    assert "branch=" in record["headline"] and "Expect about" in Path("out/index.html").read_text()
    assert not any(
        "oldtown" in file.read_bytes().decode("latin-1").lower() for file in Path("export/monitor").iterdir()
    )

    there.drop(columns="age").to_csv("batch.csv", index=False)
    assert "no column 'age'" in command("monitor", "export", "batch.csv", "--out", "out")
    np.save("batch.npy", np.zeros((50, 5)))
    refusal = command("monitor", "export", "batch.npy", "--out", "out")
    assert "reads a table with the columns 'income'" in refusal and "data." not in refusal
    there[:5].to_csv("batch.csv", index=False)
    assert "too few" in command("monitor", "export", "batch.csv", "--out", "out")


def test_a_repaired_model_passes_where_its_old_shortcut_breaks():
    RobustClassifier().fit(*embeddings(0.9)).save("export")
    np.save("batch.npy", embeddings(0.5, 600, 1)[0])
    status, record = monitored("batch.npy")
    assert status == 0 and record["deployment"]["links"][0]["status"] == "changed"


def test_an_export_holds_no_example_and_does_not_grow_with_them():
    sizes = []
    for count in (1500, 4000):
        values, labels = embeddings(0.5, count)
        labels[0] = 2  # a class of one, whose mean would be that example
        model = RobustClassifier().fit(values, labels)
        arrays = load_file(model.save(f"export-{count}") / "monitor/reference.safetensors")
        sizes.append(sum(each.size for each in arrays.values()))
        assert max(max(each.shape) for each in arrays.values()) < 200
        assert not model._reference.space.means[2].any() and not model._reference.moments.means[2].any()
    assert sizes[1] < 1.2 * sizes[0]


def test_an_older_or_damaged_export_still_predicts_and_says_what_to_do():
    assert "export it again" in command("monitor", OLD_EXPORT, ".", "--out", "../out")
    values, labels = embeddings(0.5, 200)
    RobustClassifier().fit(values, labels).save("export")
    Path("export/monitor/reference.safetensors").write_bytes(b"cut")
    assert (
        "damaged" in command("monitor", "export", "x.npy", "--out", "out")
        and len(load("export").predict(values)) == 200
    )
