"""The search over all suspects, on planted features in memory."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from causalshift.shortcuts.describing import grown, measured
from causalshift.shortcuts.detect import detect
from causalshift.shortcuts.finding import Finding
from causalshift.shortcuts.hearing import Hearing
from causalshift.shortcuts.suspects import NamedBias, Suspect, bias_of, columns_of, factors_of

from causalshift.config.params import Params
from causalshift.config.run import RunOptions
from causalshift.config.shortcuts import CutOptions
from causalshift.data.store.arrays import ArrayStore
from causalshift.data.store.prepared import Split
from causalshift.execution.runtime import Runtime
from causalshift.inputs.kinds.embeddings import Embeddings
from causalshift.inputs.source import Inputs, Source
from causalshift.shortcuts import evidence_rule
from causalshift.shortcuts.treatments import Cues
from causalshift.stages.options import search_of
from causalshift.training.fit import Fit

RUNTIME = Runtime(Path("unused"), RunOptions(device="cpu"))


def planted(ties=(0.93,), seed=0, count=1500, classes=2, signal=2.0, loud=6, named=False, **columns):
    """The class in column 0 (or a column each), then two columns for each cue. Returns the source and the cues."""
    rng = np.random.default_rng(seed)
    labels, values = rng.integers(classes, size=count), rng.normal(size=(count, 12)).astype(np.float32)
    values[np.arange(count), labels] += signal
    cues = [(labels + (rng.random(count) > tie) * rng.integers(1, classes, count)) % classes for tie in ties]
    for place, cue in enumerate(cues):
        angles = 2 * np.pi * cue / classes
        values[:, 6 + 2 * place : 8 + 2 * place] += loud * np.stack([np.cos(angles), np.sin(angles)], 1)
    keys = np.arange(count).astype(str)
    rows = pd.DataFrame({"id": keys, "key": keys, "label": labels.astype(str), "domain": "all"})
    rows = rows.assign(part=np.where(rows.index % 5, "train", "val"), **columns)
    rows = rows.assign(**{f"meta.cue{place}": cue.astype(str) for place, cue in enumerate(cues) if named})
    store, split = ArrayStore(list(keys), values), Split("none", "none", (), tuple(map(str, range(classes))))
    return Source(split, rows, Inputs(Embeddings(), store, store).of(keys)), cues


def search(source, biases=(), **sections):
    return detect(search_of(Params(**sections)), lambda: source, biases, RUNTIME)


def contradicting(finding, place=0):
    return finding.table[finding.shortcuts[place].column("contradicts")].to_numpy()


@pytest.mark.parametrize(("seed", "classes"), [(0, 2), (1, 2), (2, 4)])
def test_a_cue_is_found_with_the_examples_that_contradict_it(seed, classes):
    source, (cue,) = planted(seed=seed, classes=classes)
    finding = search(source, environments={"seed": seed})
    (shortcut,) = finding.shortcuts
    assert finding.outcome == "found" and shortcut.before + 0.2 < min(shortcut.after, shortcut.others)
    assert (contradicting(finding) == (cue != source.labels.numpy())).mean() > 0.99
    assert finding.cut(CutOptions()).strength and finding.table["weight"][source.val.numpy()].sum() == pytest.approx(1)


@pytest.mark.parametrize("seed", range(4))
def test_hard_examples_and_a_cue_at_random_are_no_shortcut(seed):
    finding = search(planted(ties=(0.5,), seed=seed, signal=1.0, named=True)[0])
    assert finding.outcome == "none" and not finding.cut(CutOptions()).strength
    assert 0.04 < finding.missed < 0.15


def test_a_cue_that_is_fainter_than_the_class_is_found():
    source, (cue,) = planted(ties=(0.9,), count=4000, signal=2.2, loud=2.2)
    finding = search(source)
    assert finding.outcome == "found" and (contradicting(finding) == (cue != source.labels.numpy())).mean() > 0.95


def test_more_examples_could_miss_less():
    # 25 contradicting examples a class: an error of 0.5 √(0.3 × 2 / 25) / 2, and 2.84 of those.
    labels = np.arange(4000) % 2
    assert evidence_rule.smallest_shown(labels[:1000], np.arange(1000)) == pytest.approx(0.11, abs=1e-3)
    assert evidence_rule.smallest_shown(labels, np.arange(4000)) < 0.06
    assert evidence_rule.smallest_shown(labels, np.arange(4000) % 1000) == pytest.approx(0.11, abs=1e-3)


def test_two_cues_are_both_reported_and_both_get_better():
    source, cues = planted(ties=(0.9, 0.85), count=3000)
    finding, labels = search(source), source.labels.numpy()
    assert [each.outcome for each in finding.shortcuts] == ["found", "found"]
    for cue in cues:
        assert max((contradicting(finding, place) == (cue != labels)).mean() for place in (0, 1)) > 0.98
    assert all(each.after > each.before and not each.grew for each in finding.shortcuts)
    assert len(Cues.of(finding)) == 2


def test_a_shortcut_that_another_repair_strengthens_is_reported():
    source = planted(ties=(0.93, 0.85), count=3000, signal=0.8, named=True)[0]
    hearing, (first, second) = Hearing(search_of(Params()), lambda: source, RUNTIME), columns_of(source)
    assert not grown(hearing, [second])
    hearing.taken.append(first)
    ((_, shortcut),) = grown(hearing, [second])
    assert (shortcut.name, shortcut.outcome, shortcut.grew) == ("cue1", "suspected", True)
    assert shortcut.after < shortcut.before


def test_a_column_is_preferred_to_its_factor_and_otherwise_lends_it_a_name():
    source, (cue,) = planted(named=True)
    (shortcut,) = search(source).shortcuts
    rare = int(((source.labels.numpy() == 0) & (cue == 1)).sum())
    assert (shortcut.name, shortcut.origin) == ("cue0", "column") and ("0", "cue0=1", rare) in shortcut.rare
    (shortcut,) = search(source, environments={"other_columns": False}).shortcuts
    assert shortcut.origin != "column" and shortcut.resembles == "cue0"


def test_a_named_bias_is_one_of_the_suspects_and_weighs_rows_by_how_sure_it_is():
    source, (cue,) = planted(ties=(0.8,))
    opinion = np.log(np.where(np.eye(2)[cue], 0.8, 0.2))
    bias, against = NamedBias(cue, opinion, {"name": "length", "gives_away": True}), cue != source.labels.numpy()
    weights = bias_of(source, bias).weights()[source.labels == 0]
    assert weights.sum() == pytest.approx(0.5) and weights.max() / weights.min() == pytest.approx(4)
    finding = search(source, [bias], findings={"force": "length"})
    assert [each.name for each in finding.shortcuts] == ["length"] and (contradicting(finding) == against).all()


def test_the_user_keeps_one_and_forces_another():
    source = planted(ties=(0.93, 0.6), named=True)[0]
    kept = search(source, findings={"keep": "CUE0"})
    assert [(each.name, each.outcome, each.ruling) for each in kept.shortcuts] == [("cue0", "found", "kept")]
    assert kept.outcome == "none" and not kept.cut(CutOptions()).strength and kept.table["kept"].any()
    forced = search(source, findings={"keep": "cue0", "force": ["cue1", "factor-30"]})
    assert forced.outcome == "found" and [each.name for each in forced.repaired] == ["cue1"]
    assert "'factor-30' names nothing" in forced.notes[-1]


def test_a_near_miss_is_suspected_and_has_a_repair_that_the_score_does_not_follow():
    source = planted(ties=(0.9,), signal=0.0, named=True)[0]
    finding = search(source, environments={"columns": "cue0"})
    assert (finding.outcome, finding.shortcut) == ("suspected", False) and finding.cut(CutOptions()).strength


def test_related_examples_count_as_one():
    source = planted(named=True)[0]
    related = planted(
        named=True, unit=source.rows["label"] + source.rows["meta.cue0"] + (source.rows.index % 4).astype(str)
    )[0]
    assert not search(related).shortcut, "eight patients contradict the cue"


def test_what_nothing_contradicts_is_untestable():
    source = planted(ties=(1.0,), named=True)[0]
    assert search(source).outcome == "untestable"
    noisy = planted(ties=(), signal=1.0)[0]
    noisy.rows["domain"] = noisy.rows["label"]
    finding = search(noisy)
    assert finding.outcome == "untestable" and "'domain' all but settles the class" in finding.notes[0]


def test_a_finding_is_stored_whole_and_the_first_format_opens(tmp_path):
    finding = search(planted()[0])
    finding.save(tmp_path / "new")
    assert Finding.load(tmp_path / "new").model_dump() == finding.model_dump()
    trial = dict.fromkeys(("strength", "score", "gain", "error", "accuracy", "hardest"), 0.5) | {"swap": True}
    old = {"format": 1, "columns": ["site"], "kinds": 3, "shortcut": True, "tested": True, "thin": False}
    (tmp_path / "new.json").write_text(json.dumps(old | {"trials": [trial], "resembles": None}))
    opened = Finding.load(tmp_path / "new")
    assert (opened.outcome, Cues.of(opened)[0].inferred, opened.cut(CutOptions()).strength) == ("found", False, 0.5)


def test_the_mistakes_that_a_repair_leaves_are_no_second_shortcut():
    source = planted(classes=4, signal=1.5, named=True)[0]
    hearing = Hearing(search_of(Params()), lambda: source, RUNTIME)
    hearing.taken += columns_of(source)
    mistakes = Cues(hearing.logits.argmax(1), 4, inferred=True)
    left = Suspect("inferred-2", "inferred", mistakes, hearing.labels, separation=4.5)
    assert hearing.drop(left, hearing.repaired)[0] == 1 and not grown(hearing, [left])
    hearing.hear([left])
    assert [each.outcome for each in hearing.heard] == ["none"]
    assert not measured(hearing, hearing.heard[0])[1].grew


def test_a_class_that_is_unclear_in_some_examples_is_not_its_own_shortcut():
    source, (cue,) = planted(ties=(0.93,), count=3000, loud=6)
    values, labels = source.inputs[torch.arange(3000)].numpy(), source.labels.numpy()

    def first_factor():
        store = ArrayStore(list(source.rows["key"]), values)
        own = Source(source.split, source.rows, Inputs(Embeddings(), store, store).of(source.rows["key"]))
        return max(factors_of(Fit(search_of(Params()).plan, own, 0, RUNTIME)), key=lambda each: each.separation)

    assert first_factor().depth == pytest.approx(1, abs=0.08) and evidence_rule.FOUND.admits(first_factor(), 20)
    values[cue != labels, 6] *= 0.3
    assert not evidence_rule.FOUND.admits(first_factor(), 20) and evidence_rule.SUSPECTED.admits(first_factor(), 20)


@pytest.mark.parametrize("tied", [False, True])
def test_a_column_that_only_marks_the_odd_examples_does_not_hide_their_cue(monkeypatch, tied):
    source, (cue,) = planted(classes=4, count=2500)
    source.rows["meta.odd"] = (cue != source.labels.numpy()).astype(str)
    monkeypatch.setattr(Suspect, "tied", property(lambda suspect: tied or suspect.origin != "column"))
    finding = search(source)
    assert finding.outcome == "found" and (contradicting(finding) == (cue != source.labels.numpy())).mean() > 0.99
    monkeypatch.undo()
    assert not next(columns_of(source)).tied
