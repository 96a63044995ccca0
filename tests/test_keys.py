"""The rule for cache keys, both ways: all that can change the numbers, and nothing else."""

import shutil
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from ruamel.yaml import YAML
from tiny_projects import candidates_of, hashes, run, set_params
from tiny_vectors import make_vector_project

from causalshift import keys
from causalshift.config.names import CHAIN
from causalshift.config.params import Params, load_params
from causalshift.config.run import RunOptions
from causalshift.files import write_text
from causalshift.inputs.source import table_digest
from causalshift.keys import digest
from causalshift.methods.candidates import candidates
from causalshift.stages import layout
from causalshift.stages.artifacts.examples import load_studies
from causalshift.stages.options import method_of
from causalshift.stages.runtime import project_runtime
from causalshift.stages.table import STAGES, section_hashes

pytestmark = pytest.mark.xdist_group("keys")
OTHER_VALUES = {
    "prior": "gaussian",
    "batches": "balanced",
    "schedule": "one_cycle",
    "head_learning_rate": 0.1,
    "augment": "domainbed",
    "precision": "bfloat16",
    "groups": ["label"],
    "select": "last",
    "score": "least_squares",
    "joint": False,
}
SECTIONS = ("network", "train", "swad", *CHAIN)
TRICKY = '''"""A docstring."""
def f(a):  # a comment
    """Another,
    of two lines."""
    return f"{a!r:>{a}} # {'text'}", (yield), "# too"
'''


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    settings = {"enable.disentangle": True, "enable.dag": True, "search.rules": ["swad"], "train.steps": 100}
    with chdir(make_vector_project(tmp_path_factory.mktemp("keys"), settings)):
        run("prepare", "embed", "environments")
        return Path.cwd()


@pytest.fixture(autouse=True)
def project(prepared, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(prepared, tmp_path / "project"))


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """Adds a line to a module in a copy of the package, from which keys are then made."""
    monkeypatch.setattr(keys, "PACKAGE", shutil.copytree(keys.PACKAGE, tmp_path / "causalshift"))

    def add_line(file, line="CHANGED = True"):
        with (keys.PACKAGE / file).open("a") as code:
            code.write(f"\n{line}\n")
        keys._read.cache_clear()

    yield add_line
    keys._read.cache_clear()


def key(method="causal"):
    return candidates_of(method)[0].fit().key


def fingerprints():
    run("validate")
    return hashes(layout.FINGERPRINTS)


def changed(before):
    return {name for name, value in fingerprints().items() if before[name] != value}


def test_each_option_of_a_fit_changes_its_key_and_the_fingerprint_of_its_stage():
    params, study = load_params(), load_studies()[0]

    def both(given):
        """Under its cut, `causal` draws its own batches and chooses by the score, so those options show in ERM's."""
        methods = method_of(STAGES["causal"].given(given), "causal"), method_of(given, "erm")
        keys = tuple(candidates(each, study, 0, project_runtime(given))[0].fit().key for each in methods)
        return keys, digest(section_hashes(given, ["causal"]))

    found = [both(params)]
    for section in SECTIONS:
        options = getattr(params, section)
        for name, value in options:
            other = OTHER_VALUES.get(name, 0.5) if name in OTHER_VALUES or not value else value * 0.9
            other = value + 1 if type(value) is int else not value if type(value) is bool else other
            update = {section: type(options).model_validate(dict(options) | {name: other})}
            found.append(both(params.model_copy(update=update)))
    assert len(found) > 40 and len({keys[0] for keys, _ in found}) == len(found) - 2
    assert [len(set(values)) for values in zip(*found, strict=True)] == [len(found)] * 2


def test_the_data_the_seed_the_ranks_and_the_resolved_hardware_change_a_key():
    fit = candidates_of("erm")[0].fit()
    on_gpu = replace(fit.runtime, run=RunOptions(device="cuda"))
    others = [
        replace(fit, seed=1),
        replace(fit, source=fit.source.parted(fit.source.rows["part"].to_numpy()[::-1])),
        replace(fit, runtime=replace(fit.runtime, run=RunOptions(device="cpu", ranks=2))),
        *(replace(fit, runtime=replace(on_gpu, fast_bfloat16=fast)) for fast in (True, False)),
    ]
    assert len({each.key for each in (fit, *others)}) == 6


def test_where_and_how_it_is_shown_change_no_key():
    before, prints = key(), fingerprints()
    set_params({"run.workers": 3, "run.slurm.minutes": 5, "report.cam_images": 5})
    assert (key(), changed(prints)) == (before, {"cam", "tsne"})
    set_params({"train.precision": "float32", "compare.irm": {"objective": "irm"}})
    assert key() == before


def test_only_the_code_that_a_fit_runs_changes_its_key(edit):
    set_params({"compare.irm": {"objective": "irm"}})
    before, prints = (key(), key("irm")), fingerprints()
    unused = ("execution/slurm.py", "errors.py", "words.py", "objectives/coral.py", "objectives/registry.py")
    for file in (*unused, "inputs/kinds/text.py", "reports/panels/data.py"):
        edit(file)
    write_text(keys.PACKAGE / "data/readers/__pycache__/new.pyc", "")
    edit("training/loop.py", "# A comment.")
    assert ((key(), key("irm")), changed(prints)) == (before, {"report"})
    edit("objectives/irm.py")
    assert (key() == before[0], key("irm") == before[1]) == (True, False)
    assert changed(prints) == {"report", "compare", "environments"}  # EIIL takes IRM's gradients
    edit("networks/trunks.py")
    assert key() != before[0]


def test_a_librarys_minor_version_changes_a_key_and_its_patch_does_not(monkeypatch):
    found = []
    for torch_version in ("9.1.0", "9.1.1+cpu", "9.2.0"):
        monkeypatch.setattr(keys, "version", lambda name, torch=torch_version: torch if name == "torch" else "1.0")
        keys._minor_version.cache_clear()
        found.append(key())
    keys._minor_version.cache_clear()
    assert found[0] == found[1] != found[2]


def test_the_hash_of_code_is_that_of_its_text_on_any_python(edit):
    write_text(keys.PACKAGE / "tricky.py", TRICKY)
    assert keys._read("causalshift.tricky")[0] == digest(["def f(a):", TRICKY.splitlines()[-1]], [])


def test_a_stage_can_read_only_what_it_declares_and_dvc_yaml_lists_no_more():
    given = STAGES["disentangle"].given(load_params())
    assert given.enable.disentangle and not hasattr(given.enable, "dag") and not hasattr(given, "dag")
    declared = {name.partition(".")[0] for stage in STAGES.values() for name in stage.reads}
    assert set(Params.model_fields) - declared == {"format", "compare", "plugins", "run"}
    stages = YAML().load(Path("dvc.yaml"))["stages"]
    assert list(stages) == list(STAGES)
    for name, stage in stages.items():
        reads = {"compare" if each == "compared" else each for each in STAGES[name].reads}
        listed = {each for each in stage.get("params", ()) if each.partition(".")[0] not in reads}
        # These reach some stages through an earlier one's outputs, or through a value that follows from them.
        assert listed - reads <= {"backbone", "environments", "enable.ablation", "enable.invariant", "report"}


def test_a_tables_digest_follows_its_names_and_values_and_not_its_index():
    table = pd.DataFrame({"label": ["a", None], "weight": [0.1, float("nan")]})
    others = table.rename(columns={"label": "site"}), table.assign(weight=0.1), table[::-1], table[:0]
    assert len(set(map(table_digest, (table, *others)))) == 5
    assert table_digest(table.set_axis([5, 3])) == table_digest(table)
