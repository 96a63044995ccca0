"""What each stage of dvc.yaml runs. A stage's module is imported only when that stage runs."""

import importlib
import os
import sys
from typing import Any

from filelock import FileLock

from causalshift.config.names import CHAIN
from causalshift.config.params import Params, load_params
from causalshift.errors import plain_errors
from causalshift.stages import layout

# Each stage's module and function, which takes the parameters.
STAGES = {
    "validate": ("causalshift.stages.validate", "run"),
    "prepare": ("causalshift.data.prepare", "prepare"),
    "embed": ("causalshift.inputs.embed", "embed"),
    "bias": ("causalshift.stages.bias", "run"),
    "environments": ("causalshift.stages.environments", "run"),
    **dict.fromkeys(CHAIN, ("causalshift.stages.chain", "run_module")),
    "causal": ("causalshift.stages.chain", "run_causal"),
    "invariant": ("causalshift.stages.invariant", "run"),
    "ablation": ("causalshift.stages.chain", "run_ablation"),
    "compare": ("causalshift.stages.compare", "run"),
    "evaluate": ("causalshift.stages.evaluate", "run"),
    "graph": ("causalshift.stages.graph", "run"),
    "cam": ("causalshift.stages.cam", "run"),
    "tsne": ("causalshift.stages.tsne", "run"),
    "report": ("causalshift.stages.report", "run"),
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
                from causalshift.stages.columns import check_columns

                check_columns(params)
            if name in TRAINING and not ESTIMATED.exists():
                from causalshift.stages.estimate import announce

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
