"""The pipeline's search and one of its methods, on examples in memory. Nothing is left on disk."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from causalshift.api.subject import NETWORK, TRAIN, keyed, source_of, user_runtime
from causalshift.config.backbone import NO_BACKBONE, BackboneOptions
from causalshift.config.names import BALANCED, BASELINE
from causalshift.config.run import RunOptions
from causalshift.config.shortcuts import EnvironmentOptions, NameOptions, Rulings
from causalshift.config.training import MethodOptions
from causalshift.data.examples import Examples
from causalshift.data.store.prepared import META
from causalshift.evaluation.verdict import UNEVEN
from causalshift.execution.runtime import one_thread
from causalshift.inputs.kinds.base import Kind
from causalshift.inputs.source import Source
from causalshift.methods.candidates import candidates
from causalshift.methods.method import Method, selection_name
from causalshift.methods.study import Study
from causalshift.networks.model import Model
from causalshift.shortcuts.detect import detect
from causalshift.shortcuts.finding import Finding
from causalshift.shortcuts.naming import with_words
from causalshift.shortcuts.options import Detecting
from causalshift.training.plan import PLAIN, erm_plan
from causalshift.training.trainer import train

ENVIRONMENTS = "environments"
# One example in so many validates.
VALIDATING = 7
# Few rows need few steps, and few features have too little to spare for dropout.
MOST_EPOCHS, FEWEST_STEPS, WIDE = 150, 100, 128


def fit_robustly(
    kind: Kind, examples: Examples, rulings: Rulings, steps: int, seed: int
) -> tuple[Source, Finding, tuple[str, str], Model]:
    """Returns the method's name and its rule of selection too."""
    with TemporaryDirectory() as scratch, one_thread():
        runtime = user_runtime(folder=Path(scratch), run=RunOptions(workers=1, device="cpu"))
        examples = keyed(kind, examples, runtime, skip_unreadable=False)
        parts = _parts(examples.rows, seed)
        source = source_of(kind, examples, parts, BackboneOptions(name=NO_BACKBONE), Path(scratch), runtime)
        if not len(source.val):  # every class has one example
            rows = pd.concat([source.rows, source.rows.assign(part="val")], ignore_index=True)
            source = Source(source.split, rows, source.inputs.of(rows["key"]))
        columns = (ENVIRONMENTS,) * (META + ENVIRONMENTS in source.rows)
        environments = EnvironmentOptions(columns=columns, seed=seed)
        search = Detecting(plan=erm_plan(NETWORK, TRAIN, **PLAIN), environments=environments, rulings=rulings)
        finding = with_words(detect(search, lambda: source, [], runtime), source, NameOptions(), runtime)
        method = _method(source, finding, steps)
        study = Study(source.split, lambda: source, lambda _: finding, dict[str, Any]().__getitem__)
        fitted = train(candidates(method, study, seed, runtime)[0].fit())
        return source, finding, (method.name, selection_name(fitted.rule())), fitted.model()


def _parts(rows: pd.DataFrame, seed: int) -> np.ndarray:
    """Copies stay on one side."""
    distinct = rows.drop_duplicates("key").sample(frac=1, random_state=seed)
    validating = distinct["key"][distinct.groupby("label").cumcount() % VALIDATING == 1]
    return np.where(rows["key"].isin(validating), "val", "train")


def _method(source: Source, finding: Finding, steps: int) -> Method:
    """What the verdict ships unless another method is clearly better."""
    counts = source.labels[source.train].bincount()
    if finding.shortcut:
        name, entry = "erm_cut", MethodOptions(cut="auto")
    elif counts.max() >= UNEVEN * counts.min():
        name, entry = BALANCED, MethodOptions(train={"groups": ["label"], "batches": "balanced"})
    else:
        name, entry = BASELINE, MethodOptions()
    short = min(steps, max(MOST_EPOCHS * len(source.train) // TRAIN.batch_size, FEWEST_STEPS))
    # A short run takes larger steps, and averages over fewer of them.
    changes = {"steps": short, "average": min(TRAIN.average, 1 - 7 / short)}
    changes["learning_rate"] = TRAIN.learning_rate * max(TRAIN.steps / short, 1)
    network = NETWORK if source.inputs.shape[0] >= WIDE else NETWORK.model_copy(update={"dropout": 0.0})
    return Method(name=name, entry=entry, network=network, train=TRAIN.model_copy(update=changes))
