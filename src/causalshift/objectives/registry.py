"""Objectives by name: the built-in ones, and those that a project's `plugins` files add."""

import importlib.util
import sys
import typing
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from causalshift.config.base import Options
from causalshift.errors import CausalShiftError, suggest
from causalshift.files import located
from causalshift.keys import cache_key, digest, file_digest
from causalshift.objectives.base import Objective
from causalshift.objectives.coral import Coral
from causalshift.objectives.cvar import WorstFraction
from causalshift.objectives.debiased import ProductOfExperts, Reweighting, SelfDistillation
from causalshift.objectives.dfr import DFR
from causalshift.objectives.erm import ERM, ImportanceWeighting
from causalshift.objectives.groupdro import GroupDRO
from causalshift.objectives.irm import IRM
from causalshift.objectives.vrex import VREx

BUILT_IN: Mapping[str, type[Objective]] = {
    "erm": ERM,
    "importance": ImportanceWeighting,
    "irm": IRM,
    "vrex": VREx,
    "coral": Coral,
    "groupdro": GroupDRO,
    "cvar": WorstFraction,
    "dfr": DFR,
    "poe": ProductOfExperts,
    "reweight": Reweighting,
    "distil": SelfDistillation,
}
_added: dict[str, type[Objective]] = {}


def register_objective(name: str) -> Callable[[type[Objective]], type[Objective]]:
    """A class decorator that lets entries under `compare` say `objective: <name>`.

    A project's own objective hides a built-in one of the same name, so a name that a later release adds breaks nothing.
    """

    if not isinstance(name, str):
        raise TypeError('register_objective needs a name, as in @register_objective("mine")')

    def register(objective: type[Objective]) -> type[Objective]:
        if not issubclass(objective, Objective):
            raise TypeError(f"{objective.__name__} must subclass causalshift.Objective")
        if objective.forward is Objective.forward:
            raise TypeError(f"{objective.__name__} must define forward(self, step)")
        _options_type(objective)
        _added[name] = objective
        return objective

    return register


def load_plugins(paths: Iterable[str]) -> None:
    """Import each of the project's own Python files once."""
    for path in map(located, paths):
        name = f"causalshift_plugin_{digest(str(path.resolve()))}"
        if name in sys.modules:
            continue
        spec = importlib.util.spec_from_file_location(name, path)
        if spec is None or spec.loader is None or not path.is_file():
            raise CausalShiftError(f"plugins: {path} is not a Python file.")
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except Exception as error:
            del sys.modules[name]
            raise CausalShiftError(f"plugins: {path} failed to load: {type(error).__name__}: {error}") from error


def objective_type(name: str) -> type[Objective]:
    known = {**BUILT_IN, **_added}
    if name not in known:
        raise CausalShiftError(f"Unknown objective {name!r}.{suggest(name, known)} Known: {', '.join(known)}.")
    return known[name]


def objective_options(name: str, values: Mapping[str, Any]) -> Options:
    """Validate values against the class that annotates the objective's `options`."""
    return _options_type(objective_type(name)).model_validate(values)


def _options_type(objective: type[Objective]) -> type[Options]:
    annotated = typing.get_type_hints(objective)["options"]
    if annotated is Any:
        return Options
    if not (isinstance(annotated, type) and issubclass(annotated, Options)):
        raise TypeError(f"{objective.__name__}.options must be annotated with a subclass of causalshift.Options")
    return annotated


def objective_key(names: Iterable[str], plugins: Iterable[str]) -> str:
    """Of these objectives' code alone. One plugin may lean on another, so a plugin's objective takes in them all."""
    types = {name: objective_type(name) for name in names}
    plugged = any(found is not BUILT_IN.get(name) for name, found in types.items())
    code = {base.__module__ for found in types.values() for base in found.__mro__ if issubclass(base, Objective)}
    return cache_key(code, [file_digest(Path(path)) for path in plugins if plugged])
