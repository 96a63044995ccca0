"""The speed of tuning a ResNet: a whole run beside DomainBed's, and a causal step beside an ERM step.

    python benchmarks/tuning.py FOLDER --pacs PATH [--domainbed CHECKOUT]

DomainBed needs the `wilds` package. Both sides get one thread and no loader processes, and are timed in CPU seconds,
or by the clock on a GPU.
"""

import argparse
import contextlib
import io
import itertools
import json
import os
import runpy
import shutil
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest import mock

import timm
import torch
from runs import Row, apart, machine, markdown, run_entries, run_row

from causalshift.config.params import load_params
from causalshift.config.run import RunOptions
from causalshift.data.store.prepared import read_splits
from causalshift.files import remove
from causalshift.inputs.source import Source
from causalshift.methods.plans import method_plans
from causalshift.stages import layout
from causalshift.stages.artifacts.examples import load_source
from causalshift.stages.options import method_of
from causalshift.stages.runtime import project_runtime
from causalshift.training.fit import Fit
from causalshift.training.loop import FitModule
from causalshift.training.precision import has_fast_bfloat16

HELD_OUT = "sketch"


def now() -> float:
    if not torch.cuda.is_available():
        return time.process_time()
    torch.cuda.synchronize()
    return time.perf_counter()


def timed(work: Callable[[], object]) -> float:
    start = now()
    work()
    return now() - start


def sample(pacs: Path, out: Path, each: int) -> Path:
    for folder in sorted(pacs.glob("*/*")):
        (target := out / "PACS" / folder.relative_to(pacs)).mkdir(parents=True, exist_ok=True)
        for file in sorted(folder.iterdir())[:each]:
            shutil.copyfile(file, target / file.name)
    return out / "PACS"


def ours(given: argparse.Namespace, data: Path, precision: str) -> None:
    """From the image files to the stored model and its scores."""
    settings = {
        "data.holdout": [HELD_OUT],
        "backbone.name": given.backbone,
        "train": {"steps": given.steps, "batch_size": given.batch, "checks": 2, "precision": precision},
        "search": {"draws": 1, "rules": []},
        "seeds": [0],
        "run.workers": 1,
        **{f"compare.{name}.enabled": False for name in ("irm", "groupdro")},
    }
    with mock.patch("causalshift.methods.estimate.announce"):  # once a run, whatever the number of fits
        run_entries(given.folder / "ours", Row("domainbed", settings), str(data))


def theirs(given: argparse.Namespace, data: Path) -> None:
    """DomainBed's own script. It would score every image at both checkpoints; here it is spared the training images
    at each, and the held-out domain at the first, so that it scores fewer images than causalshift does.
    """
    from domainbed import datasets
    from domainbed.lib import misc

    held = sorted(folder.name for folder in data.iterdir()).index(HELD_OUT)
    accuracy, calls = misc.accuracy, iter(range(10**6))

    def needed(*arguments: object) -> float:
        check, loader = divmod(next(calls), 8)
        wanted = check == 1 if loader % 4 == held else loader >= 4
        return accuracy(*arguments) if wanted else 0.0

    def network(**_: object) -> torch.nn.Module:
        return timm.create_model(given.backbone.removeprefix("timm/"), pretrained=True)

    hparams = {
        "resnet18": "18" in given.backbone,
        "resnet50_augmix": False,
        "freeze_bn": True,
        "batch_size": given.batch,
    }
    arguments = f"--dataset PACS --test_envs {held} --steps {given.steps} --checkpoint_freq {given.steps}".split()
    arguments += ["--data_dir", str(data.parent), "--output_dir", str(given.folder / "theirs")]
    with (
        mock.patch.object(datasets.MultipleDomainDataset, "N_WORKERS", 0),
        mock.patch.object(misc, "accuracy", needed),
        mock.patch.multiple("torchvision.models", resnet18=network, resnet50=network),
        mock.patch.object(sys, "argv", ["train", *arguments, "--hparams", json.dumps(hparams)]),
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()),
    ):
        runpy.run_module("domainbed.scripts.train", run_name="__main__")


def whole_runs(given: argparse.Namespace, data: Path) -> str:
    sys.path.insert(0, str(given.domainbed))
    import domainbed.algorithms  # neither side's imports are timed
    import domainbed.datasets  # noqa: F401

    sides = {
        "DomainBed": lambda: theirs(given, data),
        "causalshift, float32": lambda: ours(given, data, "float32"),
    }
    if has_fast_bfloat16(RunOptions().device_type()):
        sides["causalshift, bfloat16"] = lambda: ours(given, data, "auto")
    seconds: dict[str, list[float]] = {name: [] for name in sides}
    for _ in range(given.repeats):
        for name, side in sides.items():
            remove(layout.work_folder())
            seconds[name].append(apart(partial(timed, side)))
    rows = []
    for name, own in seconds.items():
        ratios = [peer / each for peer, each in zip(seconds["DomainBed"], own, strict=True)]
        rows.append([name, ", ".join(f"{each:.0f}" for each in own), ", ".join(f"{each:.2f}" for each in ratios)])
    return markdown(["run", "seconds", "times as fast"], rows)


def step_ratios(given: argparse.Namespace, data: Path) -> str:
    """Steps under all four modules, in turn with ERM's. The paper's form has the densest DAG, its dearest."""
    settings = {"data.holdout": [HELD_OUT], "data.size": given.step_size, "backbone.name": given.backbone}
    run_row(given.folder / "steps", Row("domainbed", settings | {"search.rules": []}), str(data), ("prepare", "embed"))
    rows = []
    with contextlib.chdir(given.folder / "steps"):
        params, source = load_params(), load_source(read_splits(layout.PREPARED)[0])
        for prior, classes in itertools.product(("independent", "gaussian"), (7, 345)):
            params = params.model_copy(update={"disentangle": params.disentangle.model_copy(update={"prior": prior})})
            names = tuple(map(str, range(classes)))
            labels = [names[number % classes] for number in range(len(source.rows))]
            relabelled = Source(replace(source.split, classes=names), source.rows.assign(label=labels), source.inputs)
            ((_, plan),) = method_plans(method_of(params, "causal"))
            fits = [Fit(each, relabelled, 0, project_runtime(params)) for each in (plan.under_erm(), plan)]
            plain, causal = (FitModule(fit, fit.folder).train() for fit in fits)
            if prior == "gaussian":
                graph = causal.state.graph
                with torch.no_grad():
                    graph.mechanisms.first.normal_()
                    graph.from_label.normal_(0, 10)
                graph.freeze()
                assert graph.descendants.all()
            pairs = [[timed(lambda each=each: one_step(each)) for each in (plain, causal)] for _ in range(7)][1:]
            ratios = sorted(second / first for first, second in pairs)
            shown = f"{statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})"
            rows.append([prior, str(classes), f"{statistics.median(first for first, _ in pairs):.2f}", shown])
    return markdown(["disentangle.prior", "classes", "ERM step, seconds", "causal / ERM: median (range) of 6"], rows)


def one_step(module: FitModule) -> None:
    module.state.optimizer.zero_grad()
    module.training_step(0).backward()
    module.state.optimizer.step()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("--pacs", type=Path, required=True)
    parser.add_argument("--domainbed", type=Path, help="a checkout of facebookresearch/DomainBed")
    parser.add_argument("--backbone", default="timm/resnet18.a1_in1k", help="a timm ResNet-18 or ResNet-50")
    parser.add_argument("--images", type=int, default=5, help="of each class and domain")
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--batch", type=int, default=8, help="from each domain")
    parser.add_argument("--step-size", type=int, default=112, help="the image size for the step ratio; 0 leaves it out")
    parser.add_argument("--repeats", type=int, default=2)
    given = parser.parse_args()
    os.environ["CAUSALSHIFT_WORK"] = str(given.folder / "work")
    torch.set_num_threads(1)
    remove(given.folder / "data")
    data = sample(given.pacs, given.folder / "data", given.images)
    if given.domainbed:
        print(whole_runs(given, data), end="\n\n", flush=True)
    if given.step_size:
        print(step_ratios(given, sample(given.pacs, given.folder / "data", 8)), end="\n\n")
    print(machine())


if __name__ == "__main__":
    main()
