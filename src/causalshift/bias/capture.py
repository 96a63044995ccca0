"""Capture a named bias in a split's source rows: its easy and challenge sets, and each bias model's opinions.

It follows Zhao et al. 2022. Every opinion of a row comes from a model that saw neither it nor its relatives.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from causalshift.bias import bias_models
from causalshift.bias.named_biases import MEAN_COLOUR, Bias, Captured, measures, named_bias
from causalshift.bias.options import Capturing
from causalshift.config.backbone import BackboneOptions
from causalshift.config.bias import PRIOR, SMALL_MODELS, naming_encoder
from causalshift.core.folds import cross_fit
from causalshift.data.store.arrays import save_array
from causalshift.execution.cache import cached
from causalshift.execution.jobs import run_jobs
from causalshift.execution.runtime import Runtime
from causalshift.inputs.embed import embed
from causalshift.inputs.source import Load, Source, read_inputs, table_digest
from causalshift.keys import cache_key
from causalshift.networks.backbone_location import backbone_signature
from causalshift.training.fit import Fit
from causalshift.training.folds import folds, judged_by

# The model whose guesses say where the bias points.
POINTER = "logistic"
IMAGES_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class BiasInSource:
    """A bias in one source."""

    bias: Bias
    source: Source
    folds: int
    seed: int

    @cached_property
    def labels(self) -> np.ndarray:
        return self.source.labels.numpy()

    @cached_property
    def measured(self) -> Any:
        """All that a small model sees, [N, d]."""
        keys, store = self.source.inputs.keys, self.source.inputs.originals
        if self.bias.name == MEAN_COLOUR:
            parts = np.array_split(keys, 1 + len(keys) // IMAGES_AT_ONCE)
            return np.concatenate([store.take(part).mean((1, 2)) for part in parts]) / 64 - 2
        texts = store.take(keys)
        if self.bias.field is not None:
            return bias_models.ngrams([text[self.bias.field] for text in texts])
        return np.array([measures(self.bias.name, text) for text in texts])

    @cached_property
    def present(self) -> np.ndarray:
        """The rows [N] that have the feature. A bias without one is in every row."""
        return self.measured[:, 0] > 0 if self.bias.feature else np.ones(len(self.labels), bool)

    def divided(self, source: Source) -> list[Source]:
        return folds(source, self.seed, self.folds)

    def usual(self, source: Source) -> int | None:
        rows, classes = source.train.numpy(), len(source.split.classes)
        return bias_models.usual_label(self.present[rows], self.labels[rows], classes) if self.bias.feature else None

    def small_logits(self, model: str, source: Source, easy_only: bool = False) -> np.ndarray:
        """[N, K], cross-fitted over the training rows of `source`."""
        labels, classes = self.labels, len(source.split.classes)

        def judged(fold: Source) -> np.ndarray:
            seen, rows = self.easy_rows(fold) if easy_only else fold.train.numpy(), self.measured[fold.val.numpy()]
            return bias_models.small_opinion(model, self.measured[seen], labels[seen], rows, classes, self.seed)

        parts = [(fold.val.numpy(), fold) for fold in self.divided(source)]
        return cross_fit(np.empty((len(labels), classes)), parts, judged)

    def cues(self, source: Source) -> np.ndarray:
        """The class [N] that the bias points to: the usual label of a row with the feature, or else a model's guess."""
        cues, usual = self.small_logits(POINTER, source).argmax(1), self.usual(source)
        return cues if usual is None else np.where(self.present, usual, cues)

    def easy_rows(self, fold: Source) -> np.ndarray:
        """The fold's training rows whose cue is right, found afresh among them: cues that were fitted on the other
        folds would carry those folds' labels into the model that judges them.
        """
        rows = fold.train.numpy()
        easy = rows[self.cues(fold)[rows] == self.labels[rows]]
        return easy if len(easy) > 1 else rows


def capture(options: Capturing, load: Load, name: str, runtime: Runtime) -> Captured:
    view = _view(options, load, name)
    source, labels, rows = view.source, view.labels, view.source.train.numpy()
    prior = np.tile(bias_models.log_prior(labels[rows], len(source.split.classes)), (len(labels), 1))
    if view.bias.name == PRIOR:
        cues, opinions, keys = prior.argmax(1), {PRIOR: prior.astype(np.float32)}, []
    else:
        pieces = {piece: runtime.path("biases", key) for piece, key in _pieces(options, view, runtime).items()}
        missing = [(options, load, name, runtime, *piece, to) for piece, to in pieces.items() if not to.is_dir()]
        run_jobs(_make, missing, runtime, f"bias {name}")
        made = {piece: np.load(folder / "values.npy") for piece, folder in pieces.items()}
        cues, opinions, keys = made[None, 0], {}, [folder.name for folder in pieces.values()]
        for model in options.bias.models:
            logits = np.sum([values for (whose, _), values in made.items() if whose == model], 0)
            opinions[model] = bias_models.calibrated(logits, labels, rows)
    easy, challenge = view.present & (cues == labels), view.present & (cues != labels)
    models = {model: bias_models.judge(opinion, labels, easy, challenge) for model, opinion in opinions.items()}
    choices, usual = bias_models.choices(models), view.usual(source)
    # An encoder that reads whole pairs knows more than the feature.
    blind = [model for model in models if model in SMALL_MODELS or not view.bias.feature]
    best = min(blind, key=lambda model: models[model]["log_loss"] or 0.0, default=None)
    summary = {
        "name": name,
        "sees": view.bias.sees,
        "feature": view.bias.feature,
        "usual": None if usual is None else source.split.classes[usual],
        "rows": {"all": len(labels), "easy": int(easy.sum()), "challenge": int(challenge.sum())},
        "prior": bias_models.judge(prior, labels, easy, challenge),
        "given_away": models[best] if best else None,
        "models": models,
        "choices": choices,
        "chosen": choices[options.bias.choose],
        "keys": keys,
    }
    return Captured(summary, cues, opinions, {"easy": easy, "challenge": challenge})


# The jobs of one process share what was measured.
_latest_view = lru_cache(maxsize=1)(BiasInSource)


def _view(options: Capturing, load: Load, name: str) -> BiasInSource:
    return _latest_view(named_bias(name, load().inputs.kind), load(), options.bias.folds, options.bias.seed)


def _pieces(options: Capturing, view: BiasInSource, runtime: Runtime) -> dict[tuple[str | None, int], str]:
    """The key of each job, by model and fold. A small model does all folds in one job, and None makes the cues."""
    source, easy_only = view.source, options.bias.easy_only
    data = table_digest(source.rows), source.split.classes
    base = cache_key([__name__], data, view.bias.feature, view.bias.field, view.folds, view.seed)
    pieces: dict[tuple[str | None, int], str] = {(None, 0): base}
    for model in options.bias.models:
        if model in SMALL_MODELS:
            pieces[model, 0] = cache_key([], base, model, easy_only)
        else:
            # A plain fit's key covers the budget, the device and an `erm` that a plugin replaced.
            plain = Fit(options.encoder_plan(), source, view.seed, runtime).key
            about = _encoder_key(options.bias.encoder(model, options.backbone)), plain, easy_only
            pieces |= {(model, fold): cache_key([], base, about, fold) for fold in range(view.folds)}
    return pieces


def _make(options: Capturing, load: Load, name: str, runtime: Runtime, model: str | None, fold: int, to: Path) -> None:
    view = _view(options, load, name)
    if model is None:
        values = view.cues(view.source)
    elif model in SMALL_MODELS:
        values = view.small_logits(model, view.source, options.bias.easy_only)
    else:
        values = _encoder_logits(options, view, model, view.divided(view.source)[fold], runtime)
    cached(to, lambda folder: save_array(folder / "values.npy", values))


def _encoder_key(encoder: BackboneOptions) -> str:
    return cache_key([__name__], backbone_signature(encoder), encoder)


def _encoder_logits(options: Capturing, view: BiasInSource, model: str, fold: Source, runtime: Runtime) -> np.ndarray:
    """[N, K], and zero outside the fold. An encoder that reads whole pairs is kept to the bias by its training rows."""
    encoder, field, judged = options.bias.encoder(model, options.backbone), view.bias.field, fold.val
    kind, texts = fold.inputs.kind, fold.inputs.originals
    tokens = runtime.path("bias-tokens", cache_key([], _encoder_key(encoder), field, texts.keys()))
    with naming_encoder(model):
        cached(tokens, lambda folder: embed(kind, texts, encoder, folder, runtime, field))
    part = np.full(len(view.labels), "unused")
    part[view.easy_rows(fold) if options.bias.easy_only or field is None else fold.train.numpy()] = "train"
    # The last checkpoint is kept, so one row serves for the check that every fit ends with.
    part[judged.numpy()[:1]] = "val"
    inputs = read_inputs(kind, texts, tokens).of(fold.inputs.keys)
    fit = Fit(options.encoder_plan(), Source(fold.split, fold.rows.assign(part=part), inputs), view.seed, runtime)
    logits = torch.zeros(len(part), len(fold.split.classes))
    return cross_fit(logits, [(judged, fit)], partial(judged_by, rows=judged)).numpy()
