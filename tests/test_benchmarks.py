"""Each benchmark runs one of its rows on tiny planted data. Peers are stood in for, and no time is judged."""

import importlib.util
import json
import multiprocessing
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import psutil
import pytest
from tiny_backbones import save_timm, save_transformers
from tiny_projects import SIZE, TINY, plant
from tiny_texts import plant_texts, save_bert

from causalshift.project import init as project

FOLDER = Path(__file__).resolve().parents[1] / "benchmarks"
SMALL = {key: value for key, value in TINY.items() if not key.startswith(("data.", "backbone.", "compare.", "seeds"))}
BASELINES_OFF = {f"compare.{name}.enabled": False for name in ("balanced", "irm", "groupdro", "eiil", "dfr")}
FIGURE = r"\d+\.\d"


@pytest.fixture
def benchmark(tmp_path, monkeypatch, capsys):
    """Runs a script with these words and returns what it prints. Keywords replace its globals."""
    monkeypatch.syspath_prepend(FOLDER)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CAUSALSHIFT_WORK", str(tmp_path / "work"))
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "false")

    def run(name, *words, settings=None, **replaced):
        init, last = project.init, [f"{key}={json.dumps(value)}" for key, value in (settings or {}).items()]
        monkeypatch.setattr(project, "init", lambda *own: init(*own[:3], [*own[3], *last], *own[4:]))
        spec = importlib.util.spec_from_file_location(f"benchmark_{name}", FOLDER / f"{name}.py")
        monkeypatch.setitem(sys.modules, spec.name, module := importlib.util.module_from_spec(spec))
        spec.loader.exec_module(module)
        for key, value in replaced.items():
            monkeypatch.setattr(module, key, value)
        monkeypatch.setattr("sys.argv", [name, *map(str, words)])
        module.main()
        return capsys.readouterr().out

    return run


@pytest.fixture
def features(tmp_path):
    """The three sets of features, each with a cue that follows the class in nine tenths of its training rows."""
    rng, count = np.random.default_rng(0), 400
    labels, trains = np.arange(count) % 2, np.arange(count) >= 80
    cues = labels ^ (rng.random(count) < np.where(trains, 0.1, 0.5))
    values = rng.normal(size=(count, 34)) + np.outer(labels, np.eye(34)[0]) + 6 * np.outer(cues, np.eye(34)[1])
    for name, cue in (("celeba", "sex"), ("waterbirds", "place"), ("hatexplain", "identity")):
        np.save(tmp_path / f"{name}.npy", values.astype(np.float32))
        table = {"label": labels, cue: cues, "split": np.where(trains, "train", "test")}
        pd.DataFrame(table).to_csv(tmp_path / f"{name}.csv", index=False)
    return tmp_path


@pytest.fixture
def pacs(tmp_path):
    return plant(tmp_path / "pacs", dict.fromkeys(("cartoon", "photo", "sketch"), (12, 0.5)))


@pytest.fixture
def notears(tmp_path, monkeypatch):
    """A checkout whose simulator gives a chain, and a dagma that finds no edge."""

    def simulate_linear_sem(weights, rows, *_):
        return np.random.default_rng(0).normal(size=(rows, len(weights))) @ np.linalg.inv(
            np.eye(len(weights)) - weights
        )

    utils = SimpleNamespace(
        set_random_seed=lambda seed: None,
        simulate_dag=lambda nodes, *_: np.eye(nodes, k=1),
        simulate_parameter=lambda graph: graph,
        simulate_linear_sem=simulate_linear_sem,
    )
    solver = SimpleNamespace(fit=lambda values, **_: np.zeros((values.shape[1],) * 2))
    modules = {"notears": SimpleNamespace(utils=utils), "dagma.linear": SimpleNamespace(DagmaLinear=lambda _: solver)}
    for name in ("notears", "notears.nonlinear", "dagma", "dagma.linear"):
        monkeypatch.setitem(sys.modules, name, modules.get(name, SimpleNamespace()))
    (tmp_path / "notears").mkdir()
    (tmp_path / "notears" / "nonlinear.py").touch()
    return tmp_path


def chain(nodes):
    return SimpleNamespace(model="linear", nodes=nodes, seeds=1, peer_seeds=1, standardise=False, unequal_noise=False)


def has_row(printed, title):
    return re.search(rf"^\| {re.escape(title)} \|.*{FIGURE}", printed, re.MULTILINE)


def test_every_script_has_a_test_here():
    scripts = {file.stem for file in FOLDER.glob("*.py") if "\ndef main(" in file.read_text(encoding="utf-8")}
    assert {name for name in scripts if f"test_{name}" not in globals()} == {"deepchecks_scan"}  # it is all the peer's


def test_audit(benchmark, features):
    printed = benchmark("audit", "out", "--features", features, "--rows", "estimator", SEEDS=[0])
    assert has_row(printed, "celeba") and has_row(printed, "hatexplain")


def test_causal(benchmark, features):
    words = ["out", "--features", features, "--rows", "celeba", "--no-ablation", "--variants"]
    printed = benchmark("causal", *words, settings=SMALL | {"seeds": [0]})
    assert has_row(printed, "causal") and has_row(printed, "erm_cut")


def test_cores(benchmark, pacs):
    own = {"data.generator": None, "data.source": str(pacs), "data.holdout": ["sketch"], "data.size": SIZE}
    printed = benchmark("cores", "--fits", 2, "--steps", 20, "--repeats", 1, settings=own)
    assert has_row(printed, "2") and "| yes |" in printed


def test_deployment(benchmark, features, monkeypatch):
    import shifts

    case = next(shifts.even_groups(features, 0))
    monkeypatch.setattr(shifts, "unshifted", lambda *_: [case])
    monkeypatch.setattr(shifts, "text", lambda *_: case)
    assert has_row(
        benchmark("deployment", "out", "--suite", ".", "--features", ".", "--rows", "alarms"), "All of those"
    )


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
def test_devices(benchmark, tmp_path):
    save_timm(tmp_path / "resnet")
    printed = benchmark("devices", "--backbone", "./resnet", "--batch", 2, "--repeats", 1, SIZE=32, STARTS={"none": ""})
    assert has_row(printed, "Winograd's convolutions") and has_row(printed, "none")


def test_discover(benchmark, notears):
    printed = benchmark("discover", notears, SIMULATED={"chain": chain(4)})
    assert "| 0.0 (0) | 3.0 (3) |" in printed


def test_embed(benchmark, pacs, tmp_path):
    save_transformers(tmp_path / "vit")
    printed = benchmark("embed", pacs, "--images", 12, "--repeats", 1, "--models", tmp_path / "vit", WAYS=("float32",))
    assert float(printed.splitlines()[2].split("|")[6]) < 0.05  # both sides give the same features


def test_known_answers(benchmark):
    words = ["out", "--suite", ".", "--features", ".", "--mnist", ".", "--rows", "estimator", "--seeds", 0]
    assert has_row(benchmark("known_answers", *words, ORDINARY_TABLES=["iris"]), "iris")


def test_own_model(benchmark, features):
    printed = benchmark("own_model", "out", "--suite", ".", "--features", features, "--rows", "loop", "--seeds", 0)
    assert has_row(printed, "waterbirds")


def test_protocol(benchmark, pacs, tmp_path):
    save_timm(tmp_path / "resnet")
    own = {"backbone": {"name": "./resnet", "tune": True}, "data.size": 16, "data.holdout": ["sketch"]}
    own |= {"data.val_fraction": 0.3, "train.steps": 20, "run.workers": 1}
    assert re.search(FIGURE, benchmark("protocol", "out", "--pacs", pacs, "--rows", "pacs-resnet18", settings=own))


@pytest.mark.skipif(sys.platform != "linux", reason="it reads Linux's count of shared memory")
def test_scale(benchmark, monkeypatch):
    start = psutil.Popen
    monkeypatch.setattr(psutil, "Popen", lambda words, **options: start([*words, "prepare"], **options))
    assert has_row(benchmark("scale", "out", "--images", 600), "600")


def test_scale_free(benchmark, notears):
    assert has_row(benchmark("scale_free", notears, "--peers", ROWS={"chain": chain(4)}), "discover")


def test_shortcuts(benchmark):
    own = SMALL | {"data.sample": 200, "seeds": [0], "enable.environments": False, "enable.invariant": False}
    assert has_row(benchmark("shortcuts", "out", "--rows", "tick-digits", settings=own), "tick")


def test_text(benchmark, tmp_path):
    train, symmetric = plant_texts(tmp_path)
    own = SMALL | {"backbone.name": str(save_bert(tmp_path / "bert")), "bias.models": ["logistic"]}
    own |= {"data.val_fraction": 0.2, "data.columns.together": None}
    words = ["fever", "--data", train, "--test", f"symmetric={symmetric}", "--methods", "erm", "poe", "--seeds", 0]
    assert has_row(benchmark("text", *words, settings=own), "symmetric")


@pytest.mark.skipif(sys.platform != "linux", reason="it forks, to spare the imports")
def test_text_speed(benchmark, tmp_path):
    own = {"backbone.name": str(save_bert(tmp_path / "bert")), "data.val_fraction": 0.1, "data.test_fraction": 0.1}
    words = [plant_texts(tmp_path)[0], "--steps", 20, "--precisions", "float32"]
    forked = {"get_context": lambda _: multiprocessing.get_context("fork"), "TOKENS": 32}
    assert has_row(benchmark("text_speed", *words, settings=own, **forked), "causalshift")


def test_tuning(benchmark, pacs, tmp_path):
    save_timm(tmp_path / "resnet")
    words = ["out", "--pacs", pacs, "--backbone", "./resnet", "--step-size", 16]
    printed = benchmark("tuning", *words, settings={"train.batch_size": 4, "disentangle.steps": 4})
    assert has_row(printed, "independent") and has_row(printed, "gaussian")


def test_verdict(benchmark, features):
    words = ["out", "--features", features, "--rows", "waterbirds", "--seeds", 0]
    assert has_row(benchmark("verdict", *words, settings=SMALL | BASELINES_OFF), "chosen")


def test_whole_run(benchmark, pacs, tmp_path):
    save_timm(tmp_path / "resnet")
    words = ["out", "--release", FOLDER.parent, "--images", pacs, "--backbone", tmp_path / "resnet"]
    assert has_row(benchmark("whole_run", *words, "--rows", "second_audit"), "second_audit")
