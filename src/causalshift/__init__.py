"""Find a model's shortcuts, and the method that survives an unseen domain.

The names in `__all__` are the whole public API. Each is imported on first use, since torch takes seconds to load.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from causalshift.api.auditing import audit
    from causalshift.api.result import Audit
    from causalshift.api.robust import RobustClassifier, RobustRegressor
    from causalshift.config.base import Options
    from causalshift.errors import CausalShiftError
    from causalshift.objectives.base import Objective, Step
    from causalshift.objectives.registry import register_objective
    from causalshift.shipping.classifier import Classifier, load

__all__ = [
    "Audit",
    "CausalShiftError",
    "Classifier",
    "Objective",
    "Options",
    "RobustClassifier",
    "RobustRegressor",
    "Step",
    "audit",
    "load",
    "register_objective",
]

_HOMES = {
    "Audit": "api.result",
    "CausalShiftError": "errors",
    "Classifier": "shipping.classifier",
    "Objective": "objectives.base",
    "Options": "config.base",
    "RobustClassifier": "api.robust",
    "RobustRegressor": "api.robust",
    "Step": "objectives.base",
    "audit": "api.auditing",
    "load": "shipping.classifier",
    "register_objective": "objectives.registry",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        from importlib.metadata import version

        return version("causalshift")
    if name not in _HOMES:
        raise AttributeError(f"module 'causalshift' has no attribute {name!r}")
    return getattr(import_module(f"causalshift.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
