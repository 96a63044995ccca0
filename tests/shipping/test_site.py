import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from tiny_exports import command, make_export, save_square

import causalshift
from causalshift.cli.site_text import site_text


def folders(**colours):
    """site/<name>/, with two squares of each colour listed."""
    for name, listed in colours.items():
        for number, colour in enumerate(listed * 2):
            save_square(Path(f"site/{name}/{number}.png"), colour, number)


def scored(export, data, *flags):
    assert command("evaluate", export, data, "--out", "scores.json", "--force", *flags) == 0
    return json.loads(Path("scores.json").read_bytes())


def counts(groups):
    return {group["group"]: (group["correct"], group["n"]) for group in groups}


def manifest():
    for colour in range(3):
        save_square(Path(f"{colour}.png"), colour)
    lines = ["path;Label;domain;scanner;split", "0.png;red;a;X;train", "1.png;green;a;x;test", "2.png;green;b;;test"]
    Path("m.csv").write_text("\n".join(lines))
    return "m.csv"


def test_figures_and_their_text(export, capsys):
    folders(Blue=[2, 2, 2], red=[0, 1])
    scores = scored(export, "site")
    assert (scores["n"], scores["accuracy"], scores["balanced_accuracy"]) == (10, 0.8, 0.75)
    assert counts(scores["by_class"]) == {"blue": (6, 6), "red": (2, 4)}
    assert scores["confusion"] == [["blue", "blue", 6], ["red", "green", 2], ["red", "red", 2]]
    assert scores["notes"] == ["The data lacks 1 class, left unmeasured: 'green'."]
    text = capsys.readouterr().out
    assert all(part in text for part in ("80.0% (95% interval 49.0% to 94.3%)", "75.0%", "AUROC", "Calibration"))
    assert ["red", "0", "2", "2"] in [line.split() for line in text.splitlines()]
    model = causalshift.load(export)
    assert model.evaluate("site") == scores
    confidence = sum(each["n"] * each["confidence"] for each in scores["reliability"])
    np.testing.assert_allclose(confidence, model.predict("site")["confidence"].sum())


def test_an_unknown_label_is_wrong_and_named_until_it_is_renamed(export):
    folders(red=[0], navy=[2])
    scores = scored(export, "site")
    assert (scores["accuracy"], scores["unknown_labels"]) == (0.5, ["navy"])
    assert "no class for 1 label: 'navy'" in scores["notes"][0]
    assert scored(export, "site", "--rename", "Navy=blue")["accuracy"] == 1


def test_groups_and_parts(export, capsys):
    scores = scored(export, manifest(), "--by", "label", "Scanner")
    assert counts(scores["by_domain"]) == {"a": (2, 2), "b": (0, 1)}
    assert counts(scores["by_group"]) == {"green / (empty)": (0, 1), "green / x": (1, 1), "red / x": (1, 1)}
    assert "marks 1 row as train" in capsys.readouterr().out
    scores = scored(export, "m.csv", "--split", "test")
    assert (scores["confusion"], scores["auroc"]) == ([["green", "blue", 1], ["green", "green", 1]], None)
    assert "as train" not in capsys.readouterr().out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--by", "scaner"), "Did you mean 'scanner'"),
        (("--split", "val"), "marks no row as val. It has 'test', 'train'"),
        (("--rename", "red"), "takes LABEL=CLASS"),
        (("--rename", "red=blu"), "not one of the model's classes. Did you mean 'blue'"),
        (("--rename", "rde=blue"), "not one of the data's labels"),
        (("--column", "label=domain"), "No label in m.csv is one of the model's classes"),
    ],
)
def test_mistakes_are_named(export, flags, message):
    assert message in command("evaluate", export, manifest(), *flags)


def test_an_unreadable_image_stops_it_unless_skipped(export):
    folders(red=[0], blue=[2])
    Path("site/blue/0.png").write_bytes(b"")
    assert "site/blue/0.png: the file is empty" in command("evaluate", export, "site")
    scores = scored(export, "site", "--skip-unreadable")
    assert (counts(scores["by_class"]), len(scores["unreadable"])) == ({"blue": (1, 1), "red": (2, 2)}, 1)


def test_one_answer_for_everything_is_a_warning(export):
    folders(red=[0], green=[0], blue=[0])
    assert scored(export, "site")["notes"] == ["The model predicts 'red' for every image."]


def test_awkward_classes_and_the_projects_codes(tmp_path, capsys):
    names = {"y": {"0": "NA", "1": "007"}, "place": {"0": "land"}}
    export = make_export(tmp_path / "export", ("NA", "007", "=1+1"), columns={"label": "y"}, names=names)
    folders(**{"0": [0], "007": [1], "=猫": [2]})
    scores = scored(export, "site", "--rename", "=猫==1+1")
    assert counts(scores["by_class"]) == dict.fromkeys(("007", "=1+1", "NA"), (2, 2))
    assert {"NA", "007", "=1+1"} <= set(capsys.readouterr().out.split())


def test_several_levels_may_say_nothing_but_none_may_be_named_twice(export):
    for colour, name in enumerate(("red", "green")):
        save_square(Path(f"site/2024/batch-{colour}/{name}/0.png"), colour)
    scores = scored(export, "site", "--levels", "_", "_", "label")
    assert counts(scores["by_class"]) == {"green": (1, 1), "red": (1, 1)}
    assert command("evaluate", export, "site", "--levels", "_", "Label", "label") == "--levels names a level twice."


def test_only_a_missing_column_falls_back_on_the_usual_names(tmp_path):
    export = make_export(tmp_path / "export", columns={"label": "finding", "domain": "site"})
    assert scored(export, manifest())["n"] == 3
    Path("m.csv").write_text("path,finding,label\n0.png,red,red\n1.png,,green\n")
    assert "1 row with no label in the column 'finding'" in command("evaluate", export, "m.csv")


def test_many_classes_show_the_worst(export):
    folders(red=[0])
    scores = scored(export, "site")
    scores["by_class"] = [scores["by_class"][0] | {"group": f"c{n}", "accuracy": 1 - n / 345} for n in range(345)]
    scores["confusion"] = [[f"c{n}", f"c{n + 1}", n] for n in range(345)]
    text = site_text(scores)
    assert "worst 30 of 345" in text
    assert text.count("c344") == 3
    assert text.count("\n") < 70


def test_listing_a_site_does_not_wait_for_torch():
    script = "import sys, causalshift.shipping.site; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
