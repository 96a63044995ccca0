"""What each stage of dvc.yaml runs. A stage's module is imported only when that stage runs."""

import importlib
import os
import sys
from typing import Any

from filelock import FileLock

from causalshift import layout
from causalshift.config.params import CHAIN, Params, load_params
from causalshift.errors import plain_errors

# Each stage's module and function, which takes the parameters.
STAGES = {
    "validate": ("causalshift.validation", "run"),
    "prepare": ("causalshift.data.prepare", "prepare"),
    "embed": ("causalshift.training.embed", "embed"),
    "bias": ("causalshift.training.bias", "run"),
    "environments": ("causalshift.training.environments", "run"),
    **dict.fromkeys(CHAIN, ("causalshift.training.chain", "run_module")),
    "causal": ("causalshift.training.chain", "run_causal"),
    "invariant": ("causalshift.training.invariant", "run"),
    "ablation": ("causalshift.training.chain", "run_ablation"),
    "compare": ("causalshift.training.compare", "run"),
    "evaluate": ("causalshift.evaluation.stage", "run"),
    "graph": ("causalshift.reports.graph", "run"),
    "cam": ("causalshift.reports.cam", "run"),
    "tsne": ("causalshift.reports.tsne", "run"),
    "report": ("causalshift.reports.report", "run"),
}
TRAINING = ("environments", *CHAIN, "causal", "invariant", "ablation", "compare")
# `validate` removes it, so the first training stage of each run is the one that estimates the time.
ESTIMATED = layout.FINGERPRINTS.parent / ".estimated"
# Set by `causalshift repro`, which prints the results itself once DVC has had its last word.
SUMMARY_FOLLOWS = "CAUSALSHIFT_SUMMARY_FOLLOWS"


def run_stage(name: str) -> None:
    """Run one stage in the project that is the current folder."""
    module, function = STAGES[name]
    with plain_errors():
        params = load_params()
        layout.FINGERPRINTS.parent.mkdir(exist_ok=True)
        # When only DVC was killed, its stage lives on, and the next run has to wait for it.
        with FileLock(layout.FINGERPRINTS.parent / ".lock"):
            if params.plugins:
                from causalshift.objectives.registry import load_plugins

                load_plugins(params.plugins)
            if name not in ("validate", "prepare", "bias"):
                from causalshift.training.columns import check_columns

                check_columns(params)
            if name in TRAINING and not ESTIMATED.exists():
                from causalshift.training.estimate import announce

                announce(params)
                ESTIMATED.touch()
            getattr(importlib.import_module(module), function)(*_arguments(name, params))
        if name == "report" and not os.environ.get(SUMMARY_FOLLOWS):
            print_summary()


def _arguments(name: str, params: Params) -> tuple[Any, ...]:
    if name == "prepare":
        return params.data, layout.PREPARED
    if name == "embed":
        return params.backbone, layout.PREPARED, layout.FEATURES, params.run.in_process().device
    return (name, params) if name in CHAIN else (params,)


def print_summary() -> None:
    """The results table, the verdict and where the report is."""
    text = (layout.REPORTS / "summary.txt").read_text(encoding="utf-8")
    text = f"\n{text}\nReport: {(layout.REPORTS / 'index.html').resolve()}\n"
    sys.stdout.buffer.write(text.encode(sys.stdout.encoding, "backslashreplace"))
    sys.stdout.flush()
