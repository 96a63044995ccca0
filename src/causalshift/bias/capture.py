"""Capture a named bias in a split's source rows: its easy and challenge sets, and each bias model's opinions.

It follows Zhao et al. 2022. Every opinion of a row comes from a model that saw neither it nor its relatives.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch

from causalshift.bias import bias_models
from causalshift.bias.named_biases import MEAN_COLOUR, Bias, measures, prepared_bias
from causalshift.config.backbone import BackboneOptions
from causalshift.config.bias import PRIOR, SMALL_MODELS, naming_encoder
from causalshift.config.params import Params
from causalshift.data.store.arrays import save_array
from causalshift.data.store.texts import TextStore
from causalshift.execution.cache import cached, work_path
from causalshift.execution.jobs import run_jobs
from causalshift.inputs.embed import embed
from causalshift.inputs.source import Inputs, Source, table_digest
from causalshift.keys import code_fingerprint, digest
from causalshift.networks.backbone_location import backbone_signature
from causalshift.networks.model import load_model
from causalshift.shortcuts import probes
from causalshift.stages import layout
from causalshift.stages.artifacts.biases import FORMAT, Captured
from causalshift.stats.score import weighted_gain
from causalshift.training.fit import Fit
from causalshift.training.plan import Plan, chain_plan
from causalshift.training.trainer import train

# The model whose guesses say where the bias points.
POINTER = "logistic"
# A bias gives labels away when its log loss is under the prior's by so many standard errors.
LEAST_ERRORS = 3.0
IMAGES_AT_ONCE = 256

Load = Callable[[], Source]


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
        keys = self.source.inputs.keys
        if self.bias.name == MEAN_COLOUR:
            parts = np.array_split(keys, 1 + len(keys) // IMAGES_AT_ONCE)
            return np.concatenate([self.source.inputs.pixels.take(part).mean((1, 2)) for part in parts]) / 64 - 2
        texts = TextStore(layout.PREPARED).take(keys)
        if self.bias.field is not None:
            return bias_models.ngrams([text[self.bias.field] for text in texts])
        return np.array([measures(self.bias.name, text) for text in texts])

    @cached_property
    def present(self) -> np.ndarray:
        """The rows [N] that have the feature. A bias without one is in every row."""
        return self.measured[:, 0] > 0 if self.bias.feature else np.ones(len(self.labels), bool)

    def divided(self, source: Source) -> list[Source]:
        return probes.folds(source, self.labels, self.seed, self.folds)

    def usual(self, source: Source) -> int | None:
        rows, classes = source.train.numpy(), len(source.split.classes)
        return bias_models.usual_label(self.present[rows], self.labels[rows], classes) if self.bias.feature else None

    def small_logits(self, model: str, source: Source, easy_only: bool = False) -> np.ndarray:
        """[N, K], cross-fitted over the training rows of `source`."""
        logits = np.empty((len(self.labels), len(source.split.classes)))
        for fold in self.divided(source):
            seen, judged = self.easy_rows(fold) if easy_only else fold.train.numpy(), fold.val.numpy()
            if len(judged):
                logits[judged] = bias_models.small_opinion(
                    model, self.measured[seen], self.labels[seen], self.measured[judged], logits.shape[1], self.seed
                )
        return logits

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


def capture(params: Params, load: Load, name: str) -> Captured:
    view = _view(params, load, name)
    source, labels, rows = view.source, view.labels, view.source.train.numpy()
    prior = np.tile(bias_models.log_prior(labels[rows], len(source.split.classes)), (len(labels), 1))
    if view.bias.name == PRIOR:
        cues, opinions, keys = prior.argmax(1), {PRIOR: prior.astype(np.float32)}, []
    else:
        pieces = _pieces(params, view)
        missing = [(params, load, name, *piece, key) for piece, key in pieces.items() if not _stored(key).exists()]
        run_jobs(_make, missing, params, f"bias {name}")
        made = {piece: np.load(_stored(key)) for piece, key in pieces.items()}
        cues, opinions, keys = made[None, 0], {}, list(pieces.values())
        for model in params.bias.models:
            logits = np.sum([values for (whose, _), values in made.items() if whose == model], 0)
            opinions[model] = bias_models.calibrated(logits, labels, rows)
    easy, challenge = view.present & (cues == labels), view.present & (cues != labels)
    models = {model: bias_models.judge(opinion, labels, easy, challenge) for model, opinion in opinions.items()}
    choices, usual = bias_models.choices(models), view.usual(source)
    # An encoder that reads whole pairs knows more than the feature.
    blind = [model for model in models if model in SMALL_MODELS or not view.bias.feature]
    best = min(blind, key=lambda model: models[model]["log_loss"] or 0.0, default=None)
    gain, error = 0.0, 0.0
    if best:
        gain, error = weighted_gain((opinions[best] - prior)[np.arange(len(labels)), labels], np.ones(len(labels)))
    summary = {
        "format": FORMAT,
        "name": name,
        "sees": view.bias.sees,
        "feature": view.bias.feature,
        "usual": None if usual is None else source.split.classes[usual],
        "rows": {"all": len(labels), "easy": int(easy.sum()), "challenge": int(challenge.sum())},
        "prior": bias_models.judge(prior, labels, easy, challenge),
        "given_away": models[best] if best else None,
        "gives_away": gain > max(LEAST_ERRORS * error, 1e-6),
        "models": models,
        "choices": choices,
        "chosen": choices[params.bias.choose],
        "keys": keys,
    }
    return Captured(summary, cues, easy, challenge, opinions)


def _view(params: Params, load: Load, name: str) -> BiasInSource:
    return _latest_view(prepared_bias(name), load(), params.bias.folds, params.bias.seed)


# The jobs of one process share what was measured.
_latest_view = lru_cache(maxsize=1)(BiasInSource)


def _pieces(params: Params, view: BiasInSource) -> dict[tuple[str | None, int], str]:
    """The key of each job, by model and fold. A small model does all folds in one job, and None makes the cues."""
    source, options = view.source, params.bias
    data = table_digest(source.rows), source.split.classes
    base = digest(code_fingerprint(__name__), data, view.bias.feature, view.bias.field, view.folds, view.seed)
    pieces: dict[tuple[str | None, int], str] = {(None, 0): base}
    for model in options.models:
        if model in SMALL_MODELS:
            pieces[model, 0] = digest(base, model, options.easy_only)
        else:
            # A plain fit's key covers the budget, the device and an `erm` that a plugin replaced.
            plain = Fit(params, _plan(params), source, view.seed).key
            about = _encoder_key(params.bias.encoder(model, params.backbone)), plain
            pieces |= {(model, fold): digest(base, about, options.easy_only, fold) for fold in range(view.folds)}
    return pieces


def _stored(key: str) -> Path:
    return work_path("biases", key) / "values.npy"


def _make(params: Params, load: Load, name: str, model: str | None, fold: int, key: str) -> None:
    view = _view(params, load, name)
    if model is None:
        values = view.cues(view.source)
    elif model in SMALL_MODELS:
        values = view.small_logits(model, view.source, params.bias.easy_only)
    else:
        values = _encoder_logits(params, view, model, view.divided(view.source)[fold])
    cached("biases", key, lambda folder: save_array(folder / _stored(key).name, values))


def _encoder_key(options: BackboneOptions) -> str:
    return digest(backbone_signature(options), options.model_dump())


def _plan(params: Params) -> Plan:
    """ERM with a linear head on the encoder."""
    own = params.bias.model_dump(include={"steps", "learning_rate"}, exclude_none=True)
    plan = chain_plan(params, (), params.train.model_copy(update=probes.PLAIN | own))
    return plan.model_copy(update={"network": plan.network.model_copy(update={"latents": 0})})


def _encoder_logits(params: Params, view: BiasInSource, model: str, fold: Source) -> np.ndarray:
    """[N, K], and zero outside the fold. An encoder that reads whole pairs is kept to the bias by its training rows."""
    options, field, judged = params.bias.encoder(model, params.backbone), view.bias.field, fold.val
    texts = TextStore(layout.PREPARED).keys()
    key = digest(code_fingerprint(embed.__module__), _encoder_key(options), field, texts)
    with naming_encoder(model):
        tokens = cached("bias-tokens", key, lambda to: embed(options, layout.PREPARED, to / "features", field=field))
    part = np.full(len(view.labels), "unused")
    part[view.easy_rows(fold) if params.bias.easy_only or field is None else fold.train.numpy()] = "train"
    # The last checkpoint is kept, so one row serves for the check that every fit ends with.
    part[judged.numpy()[:1]] = "val"
    inputs = Inputs(fold.inputs.keys, features=tokens / "features")
    logits = torch.zeros(len(part), len(fold.split.classes))
    if len(judged):
        fit = Fit(params, _plan(params), Source(fold.split, fold.rows.assign(part=part), inputs), view.seed)
        logits[judged] = inputs.map(load_model(train(fit)).to(fit.device), judged, fit.device)
    return logits.numpy()
