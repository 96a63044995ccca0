"""What `check` prints and `prepare` records, for data with each usual fault."""

import shutil
import unicodedata
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from data.samples import AWKWARD, OUT, checked, contents, images, options, png, prepared, tree, write
from PIL import Image
from scipy.stats import chi2_contingency

from causalshift import CausalShiftError
from causalshift.cli import checking, main
from causalshift.config.base import naming_keys
from causalshift.data import examples
from causalshift.data.pitfalls import pitfalls
from causalshift.data.readers import decoding
from causalshift.data.store.csv_files import read_csv, write_csv
from causalshift.data.store.pixels import PixelStore
from causalshift.data.store.prepared import read_splits, source_rows, test_rows
from causalshift.stats.association import cramers_v


@pytest.fixture
def reported(capsys):
    """Asserts that check, prepare and dataset.json all say something, and returns dataset.json."""

    def run(*phrases, **settings):
        status, text = checked(capsys, **settings)
        described = prepared(**settings)
        said = capsys.readouterr().err
        assert status == 0
        for phrase in phrases:
            assert all(phrase in each for each in (text, said, "\n".join(described["notes"])))
        return described

    return run


def test_clean_data(capsys):
    tree("abc")
    assert main(["check", "data"]) == 0
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["a", "b", "c", "(total)"] in lines
    assert ["cat", "4", "4", "4", "12"] in lines
    assert prepared(holdout="c") == {
        "format": 1,
        "size": 8,
        "kind": "images",
        "resize": "stretch",
        "left_out": {"unreadable": []},
        "splits": [{"name": "c", "folder": "c", "holdout": ["c"], "classes": ["cat", "dog"]}],
        "layout": "folders, as <domain>/<class>/<image>",
        "examples": 24,
        "domains": ["a", "b", "c"],
        "classes": ["cat", "dog"],
        "counts": [[domain, label, 4] for domain in "abc" for label in ("cat", "dog")],
        "notes": [],
        "leaks": {"c": []},
    }


def test_a_domain_that_lacks_a_class_shifts_no_label(reported):
    tree("ab", ("ant", "cat", "dog"))
    tree("c", ("cat", "dog"))
    reported("The domain 'c' lacks 1 class: 'ant'", holdout="c")
    rows = test_rows(OUT, read_splits(OUT)[0])
    assert rows["label"].tolist() == [name.split("/")[1] for name in rows["id"]]


def test_spellings_are_merged(reported):
    tree("ab", ("giraffe", "café"))
    tree("c", ("Giraffe ", unicodedata.normalize("NFD", "café")))
    assert reported("'Giraffe ' = 'giraffe'", holdout="c")["classes"] == ["café", "giraffe"]
    assert set(test_rows(OUT, read_splits(OUT)[0])["label"]) == {"café", "giraffe"}


def test_a_class_only_in_the_held_out_domain_is_named(reported):
    tree("abc")
    tree("c", ["fox"])
    reported("'fox' in 'c'")
    assert reported("1 class that training lacks: 'fox'", holdout="c")["splits"][0]["classes"] == ["cat", "dog"]


def test_duplicates_are_reported(reported):
    tree("abc")
    write("data/c/cat/copy.png", png("data/a/cat/0.png"))
    write("data/b/dog/copy.png", png("data/b/cat/1.png"))
    reported("held out: 1 image ('a/cat/0.png' = 'c/cat/copy.png')", "different labels: 1 image", holdout="c")


def test_classes_that_are_one_number_are_kept_apart_and_reported(reported):
    tree(classes=("1", "1.0", "2"))
    assert reported("the same number: '1', '1.0'.")["classes"] == ["1", "1.0", "2"]
    assert prepared(names={"label": {1: "cat"}})["classes"] == ["2", "cat"]


def test_a_12_bit_scan_in_a_16_bit_file_is_reported(reported):
    tree()
    Image.fromarray(np.full((8, 8), 4095, np.uint16)).save("data/a/cat/scan.png")
    reported("Nearly black", "'a/cat/scan.png'")


def test_one_training_domain_points_to_inferred_environments(reported):
    tree()
    reported("There is one training domain", "inferred environments", holdout="b")


def test_a_tiny_domain_and_a_tiny_class_work(reported):
    tree()
    images("data/c/cat/1.png", "data/a/fox/1.png")
    assert len(reported("fewer than 3 different images", holdout="all")["splits"]) == 3


def test_all_unreadable_files_are_listed_and_skipped_only_on_request(capsys, reported):
    tree()
    bad = [write(f"data/a/cat/empty{number}.png", b"") for number in range(60)]
    bad.append(write("data/b/dog/cut.png", png(0)[:100]))
    status, text = checked(capsys)
    with pytest.raises(CausalShiftError, match="skip_unreadable") as raised:
        prepared()
    assert status == 1
    assert all(f"{file}: " in each for file in bad for each in (text, str(raised.value)))
    assert not OUT.exists()
    assert reported("Left out 61 unreadable images", skip_unreadable=True)["examples"] == 16
    assert len(PixelStore(OUT).keys()) == 16


def test_a_held_out_domain_with_no_readable_image_is_refused():
    tree()
    write("data/c/cat/1.png", b"")
    with pytest.raises(CausalShiftError, match="nothing in the held-out 'c'"):
        prepared(holdout="c", skip_unreadable=True)


def test_one_class_is_an_error_after_the_counts(capsys):
    tree(classes=["cat"])
    status, text = checked(capsys)
    assert status == 1
    assert text.index("8 examples") < text.index("needs two classes")


@pytest.mark.parametrize(
    ("limit", "holdout", "message"),
    [
        ("MAX_ROWS", None, "limit of 1 examples"),
        ("MAX_CLASSES", None, "2 classes, and the limit is 1"),
        ("MAX_DOMAINS", None, "2 domains, and the limit is 1"),
        (None, "sketch", "'sketch', which is not a domain.* The domains are 'a', 'b'"),
        (None, None, "Lower data.size"),
    ],
)
def test_refusals_come_before_any_image_is_opened(monkeypatch, limit, holdout, message):
    tree()
    monkeypatch.setattr(decoding, "read_image", None)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=100))
    if limit:
        monkeypatch.setattr(examples, limit, 1)
    with pytest.raises(CausalShiftError, match=message):
        prepared(holdout=holdout)


def test_a_misspelt_option_is_refused_with_the_nearest():
    with pytest.raises(CausalShiftError, match="Did you mean 'split_rule'"), naming_keys("data"):
        options(split_rules="stable")


@pytest.mark.parametrize("rule", ["exact", "stable"])
def test_held_out_labels_change_nothing_that_training_reads(rule):
    files = tree("abc")
    seen = []
    for held in (["cat", "dog"] * 4, ["DOG"] * 7 + ["fox"]):
        labels = [file.parent.name for file in files[:16]] + held
        pd.DataFrame({"path": files, "label": labels, "domain": [file.parts[1] for file in files]}).to_csv("m.csv")
        prepared("m.csv", holdout="c", split_rule=rule)
        seen.append((contents(OUT / "source"), contents(OUT / "pixels")))
    assert seen[0] == seen[1]


def test_awkward_names_stay_text(capsys, tmp_path):
    tree(AWKWARD, AWKWARD, each=1)
    described = prepared(holdout="all")
    assert set(described["classes"]) == set(described["domains"]) == set(AWKWARD)
    rows = source_rows(OUT, read_splits(OUT)[0])
    assert set(rows["label"]) == set(AWKWARD)
    write_csv(rows, tmp_path / "rows.csv")
    assert read_csv(tmp_path / "rows.csv").values.tolist() == rows.values.tolist()
    assert set(AWKWARD) <= set(checked(capsys)[1].split())


@pytest.mark.parametrize(("classes", "domains", "most_lines"), [(345, 20, 750), (2000, 60, 60)])
def test_many_classes_and_domains_stay_readable(classes, domains, most_lines):
    names = [f"class_number_{n}" for n in range(classes)], [f"hospital_{n}" for n in range(domains)]
    counts = [[domain, label, 12] for domain in names[1] for label in names[0]]
    described = {"layout": "x", "examples": 1, "classes": names[0], "domains": names[1], "counts": counts}
    lines = checking._contents_text(described).splitlines()
    assert max(map(len, lines)) <= 120
    assert len(lines) < most_lines


def test_ties_are_found_in_training_rows_and_not_by_chance():
    rng = np.random.default_rng(0)
    label, train = rng.integers(2, size=600), np.arange(600) < 200
    columns = {
        "id": np.arange(600),
        "key": np.arange(600),
        "label": label,
        "domain": rng.integers(3, size=600),
        "split": np.where(train, "train", "test"),
        "meta.place": np.where(train, label, 1 - label),
        "meta.age": (rng.normal(size=600) + 3 * label).round(3),
        "meta.serial": np.argsort(np.argsort(label)),
        "meta.patient": rng.integers(80, size=600),
    }
    rows = pd.DataFrame(columns).astype(str)
    assert [note.split("'")[1] for note in pitfalls(rows, [()])] == ["place", "age"]
    assert [note.split("'")[1] for note in pitfalls(rows, [()], inputs=["age"])] == ["place"], "an input is evidence"
    assert "tied to the domain" in "".join(pitfalls(rows.assign(domain=rows["label"]), [()]))


def test_cramers_v():
    table = pd.DataFrame([[30, 10], [0, 40]])
    strength, chance = cramers_v(table.to_numpy())
    assert strength == pytest.approx(((0.6 - 1 / 79) / (1 - 1 / 79)) ** 0.5)
    assert chance == pytest.approx(chi2_contingency(table, correction=False).pvalue)
