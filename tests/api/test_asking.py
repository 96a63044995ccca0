"""A model that can be called is asked about edited inputs, and two models are compared."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from tiny_backbones import save_transformers
from tiny_exports import command
from tiny_shifts import loans, sentences
from tiny_texts import save_bert
from tiny_vectors import tied

from causalshift import CausalShiftError, RobustClassifier, audit
from causalshift.api.editing import _with_phrase, without_phrase

TABLE, LABELS = loans(1.0, 400)
CLASSES = np.array(["no", "yes"])


def by_branch(table):
    return CLASSES[(np.asarray(table["branch"]) == "Newport").astype(int)]


def by_money(table):
    return CLASSES[(np.asarray(table["income"]) + np.asarray(table["savings"]) > 1).astype(int)]


def effects(result, name):
    return [each for each in result.asked if each["name"] == name]


@pytest.mark.parametrize("form", [pd.DataFrame, pl.from_pandas, lambda table: pl.from_pandas(table).to_arrow()])
def test_a_column_that_nothing_contradicts_is_proved_or_cleared(form):
    table, types = form(TABLE), set()

    def noting(inputs):
        types.add(type(inputs))
        return by_money(inputs)

    ignoring = audit(table, LABELS, model=noting)
    assert (ignoring.outcome, types) == ("none", {type(table)}) and "does not use branch" in str(ignoring)
    assert [each["name"] for each in ignoring.relies_on] in (["income", "savings"], ["savings", "income"])
    assert audit(table, LABELS, by_money(TABLE)).findings[0]["name"] == "branch"
    (effect,) = audit(table, LABELS, model=by_branch).findings[0]["effects"]
    assert (effect["share"], effect["outcome"], effect["decisive"]) == (1.0, "follows", True)


def test_copies_of_a_column_do_not_clear_each_other():
    table = TABLE.assign(city=TABLE["branch"], ward=TABLE["branch"])

    def by_vote(inputs):
        return CLASSES[1 * ((inputs[["branch", "city", "ward"]] == "Newport").sum(axis=1) > 1)]

    assert len(audit(table, LABELS, model=by_vote).findings) == 3
    assert audit(table, LABELS, model=by_money).outcome == "none"


def test_a_phrase_goes_into_the_text_of_a_pair_that_usually_has_it(tmp_path):
    texts, labels = sentences(1.0, 200)
    pairs = [["the cat " * 9, f"{'(Wire) ' * label}{text[:9]}"] for text, label in zip(texts, labels, strict=True)]

    def model(inputs):
        return [int("(Wire)" in pair.copy()[1]) for pair in inputs]

    result = audit(pairs, labels, model=model, backbone=save_bert(tmp_path / "bert", positions=64))
    assert [each["share"] for each in effects(result, "(Wire)")] == [1, 1]
    assert result.cleaned("(Wire) the dog") == "the dog"


def test_a_suspect_that_says_nothing_of_the_class_is_found_when_the_model_uses_it():
    def ageist(table):
        return np.where(table["age"] > 45, "no", by_money(table))

    assert audit(TABLE.drop(columns="branch"), LABELS, model=ageist, suspect="age").findings[0]["outcome"] == "found"


def test_the_calls_are_capped_and_the_users_array_is_never_written():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=2500)
    values = rng.normal(size=(2500, 25)) + labels[:, None]
    kept, sizes = values.copy(), []

    def vandal(inputs):
        sizes.append(len(inputs))
        said = inputs[:, 0] > 0.5
        inputs[:] = 0
        return said.astype(int)

    result = audit(values, labels, model=vandal, ask=200)
    assert sizes == [2500] + [200] * 19 and (values == kept).all() and not result.warnings
    assert audit(values, labels, model=vandal, ask=0).asked == [] and len(sizes) == 21
    with pytest.raises(CausalShiftError, match="from 0 to 2,000"):
        audit(values, labels, model=vandal, ask=5000)


def test_an_embedding_is_moved_along_the_cue_and_a_module_keeps_its_state():
    values, labels, _ = tied(count=800)
    module = torch.nn.Sequential(torch.nn.BatchNorm1d(32), torch.nn.Dropout(), torch.nn.Linear(32, 1))
    with torch.no_grad():
        module[2].weight.zero_()[0, 2] = 1
        module[2].bias.fill_(-3.5)
    state = {name: each.clone() for name, each in module.state_dict().items()}
    (effect,) = audit(torch.tensor(values), labels, model=module).findings[0]["effects"]
    assert effect["share"] > 0.95 and (effect["outcome"], effect["decisive"]) == ("follows", False)
    assert module.training and all(torch.equal(each, state[name]) for name, each in module.state_dict().items())


def test_a_phrase_is_deleted_and_inserted(tmp_path):
    texts, labels = sentences(1.0, 300)
    texts, backbone = pd.Series(texts).str.replace("indeed", "(Wire)"), save_bert(tmp_path / "bert")

    def by_tag(inputs):
        return inputs.str.contains("Wire").astype(int)

    def by_verb(inputs):
        return inputs.str.contains("entered|reached").astype(int)

    result = audit(texts, labels, model=by_tag, backbone=backbone)
    assert (result.outcome, result.findings[0]["name"]) == ("found", "(Wire)")
    assert 'Deleting "(Wire)" changes the answer for 100% of examples' in str(result)
    assert not any("Wire" in text for text in result.cleaned(list(texts)))
    later = audit(texts, labels, model=by_verb, before=by_tag, backbone=backbone)
    assert [each["outcome"] for each in effects(later, "(Wire)")] == ["ignores"] * 2
    change = later.comparison["changes"][0]
    assert [change[key] for key in ("name", "status", "before", "after")] == ["(Wire)", "shrank", 1, 0]


@given(st.lists(st.sampled_from(["a", "bc", "d."]), min_size=1), st.floats(0, 1))
def test_deleting_a_phrase_undoes_inserting_it(words, place):
    (longer,) = _with_phrase([text := " ".join(words)], "(Tag) x", 0, place)
    assert "(Tag) x" in longer and without_phrase(longer, "(Tag) x").strip() == text


@pytest.mark.parametrize("form", ["paths", "images"])
def test_images_get_another_classs_size(tmp_path, form):
    rng, paths, labels = np.random.default_rng(0), [], np.arange(60) % 2
    for number, label in enumerate(labels):
        paths.append(str(tmp_path / f"{number}.png"))
        Image.fromarray(rng.integers(255, size=(20 + 20 * label,) * 2 + (3,), dtype=np.uint8)).save(paths[-1])
    save_transformers(backbone := tmp_path / "vit")
    saved = [Path(each).read_bytes() for each in paths]
    inputs = paths if form == "paths" else [Image.open(io.BytesIO(each)) for each in saved]

    def by_size(images):
        return [
            int((Image.open(io.BytesIO(Path(each).read_bytes())) if form == "paths" else each).width > 30)
            for each in images
        ]

    result = audit(inputs, labels, model=by_size, backbone=backbone, size=32, names=False)
    assert (result.outcome, result.findings[0]["name"], effects(result, "image size")[0]["share"]) == (
        "found",
        "image size",
        1,
    )
    assert {each["name"] for each in result.asked if not each["changed"]} == {"compression", "border", "colour"}
    assert saved == [Path(each).read_bytes() for each in paths]


def test_an_export_is_asked_from_the_shell():
    table, labels = loans(0.9, 400)
    RobustClassifier().fit(table, labels).save("model")
    table.assign(label=labels).to_csv("loans.csv", index=False)
    assert (
        command("audit", "loans.csv", "--model", "model", "--suspect", "branch", "--out", "out", "--fail-on", "found")
        == 3
    )
    assert "Exchanging branch between similar rows changes the answer" in Path("out/index.html").read_text()


def test_a_model_that_fails_is_quoted():
    with pytest.raises(CausalShiftError, match="The model raised KeyError: 'wage'"):
        audit(TABLE, LABELS, model=lambda table: table["wage"])
    with pytest.raises(CausalShiftError, match=r"\b3\b.*400|400.*\b3\b"):
        audit(TABLE, LABELS, model=lambda table: ["no"] * 3)
    said, rng = pd.Series(by_money(TABLE)), np.random.default_rng(0)

    def fussy(table):
        if len(table.merge(TABLE)) < len(table):
            raise ValueError("an unknown row")
        return by_money(table)

    # None of them may be cleared of the branch.
    unsteady = {
        "changed": lambda table: said[table.index].to_numpy(),
        "If it is random": lambda table: np.where(rng.random(len(table)) < 0.1, "no", by_money(table)),
        "ValueError: an unknown row": fussy,
    }
    for words, model in unsteady.items():
        result = audit(TABLE, LABELS, model=model)
        assert words in result.warnings[0] and result.findings[0]["name"] == "branch" and not result.asked


def test_before_and_after_shows_what_shrank_what_grew_and_the_cost():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=1000)
    one, other = (labels ^ (rng.random(1000) < share) for share in (0.08, 0.2))
    table = pd.DataFrame({"dose": labels + rng.normal(0, 0.5, 1000), "site": one, "scanner": other})
    result = audit(table, labels, other, before=one)
    changes = {each["name"]: each for each in result.comparison["changes"]}
    assert (changes["site"]["status"], changes["scanner"]["status"]) == ("shrank", "grew")
    assert changes["site"]["before"] == pytest.approx(1) and changes["site"]["outcome_before"] == "found"
    assert result.comparison["cost"] == pytest.approx((one == labels).mean() - (other == labels).mean())
    assert audit(table, labels, one, before=one).comparison["changes"][0]["status"] == "same"

    table.assign(label=labels).to_csv("data.csv", index=False)
    for name, said in (("old", one), ("new", other)):
        pd.DataFrame({"prediction": said}).to_csv(f"{name}.csv", index=False)
    assert command("audit", "data.csv", "--predictions", "new.csv", "--before", "old.csv", "--out", "out") == 0
    assert "site shrank" in Path("out/index.html").read_text()
    assert "later model" in command("audit", "data.csv", "--before", "old.csv", "--out", "out")
