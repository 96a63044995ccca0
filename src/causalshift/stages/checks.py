"""Refuse parameters that cannot work, before any stage has done anything."""

import itertools

from causalshift.config.bias import PRIOR
from causalshift.config.names import CAUSAL, CHAIN
from causalshift.config.params import Params
from causalshift.config.training import MethodOptions
from causalshift.errors import CausalShiftError, suggest
from causalshift.inputs.kinds.base import Kind
from causalshift.methods.plans import method_plans
from causalshift.methods.random_search import candidate_plans, drawn
from causalshift.stages.options import debiased, entry_method, method_of


def check_params(params: Params, kind: Kind) -> None:
    kind.check(params.backbone, params.data)
    if params.backbone.int8 and not kind.pictured:
        raise CausalShiftError("params.yaml: backbone.int8 is for images. Set it to false.")
    every_module = entry_method(params, CAUSAL, MethodOptions.model_validate({"modules": CHAIN}))
    for method in (every_module, *(entry_method(params, *entry) for entry in params.compare.items())):
        # A misspelt range is refused even while search.draws is 1.
        variants = [method, drawn(method, params.seeds[0], 1)[0]]
        trains = (
            [params.train]
            if method is every_module
            else [plan.train for each in variants for _, plan in method_plans(each)]
        )
        pixels = kind.pictured and (params.backbone.tune or not params.backbone.pretrained)
        for name, off in (("augment", "none"), ("style", 0)):
            if not pixels and any(getattr(train, name) != off for train in trains):
                key = f"train.{name}" if method is every_module else f"{method.key}.train.{name}"
                raise CausalShiftError(
                    f"params.yaml: {key} changes pixels, and only a network that is trained on images is shown any. "
                    f"Set it to {off}, or for images set backbone.tune."
                )
    ranges = params.search.ranges or any(entry.search.ranges for entry in params.compared.values())
    if params.search.draws > 1 and not ranges:
        raise CausalShiftError("params.yaml: search.draws is over 1, and search.ranges names nothing to draw.")
    for name, seed in itertools.product(params.methods, params.seeds):
        candidate_plans(method_of(params, name), seed)
    _check_biases(params, kind)


def _check_biases(params: Params, kind: Kind) -> None:
    """Whether the data has a bias is known only once it is prepared."""
    if params.bias.encoders and not kind.reads_text:
        raise CausalShiftError(
            f"params.yaml: bias.models: {params.bias.encoders[0]!r} would be a text encoder, and the data is "
            f"{kind.name}. Write logistic or mlp."
        )
    for name, method in debiased(params).items():
        if (model := method["model"]) and method["bias"] == PRIOR:
            raise CausalShiftError(f"params.yaml: compare.{name}: the prior has no bias_model. Remove that key.")
        if model and model not in params.bias.models:
            raise CausalShiftError(
                f"params.yaml: compare.{name}.bias_model: {model!r} is not under bias.models."
                f"{suggest(model, params.bias.models)} Add it there, or name one of those."
            )
