"""What was stored under format 1 of params.yaml, in which a key that was left out had another default."""

from typing import Any

from pydantic import BaseModel

# Those that differ from today's.
FORMAT_1_DEFAULTS: dict[str, dict[str, Any]] = {
    "train": {"steps": 700, "learning_rate": 0.002, "schedule": "constant", "select": "accuracy", "checks": 14},
    "encoder": {"share": 0.2},
    "disentangle": {"share": 0.2, "prior": "gaussian"},
    "dag": {"share": 0.4},
    "counterfactual": {"share": 0.2, "weight": 0.3},
}


def from_format_1(values: dict[str, Any]) -> dict[str, Any]:
    """The same parameters in format 2: the defaults that the file relied on are filled in."""
    migrated = values | {"format": 2}
    for name, defaults in FORMAT_1_DEFAULTS.items():
        section = values.get(name, {})
        if isinstance(section, dict):  # validation names anything else
            migrated[name] = defaults | section
    return migrated


def without_format_1_defaults(name: str, section: BaseModel) -> dict[str, Any]:
    """The values of a section that format 1's results were fingerprinted with."""
    defaults = type(section)().model_dump(mode="json") | FORMAT_1_DEFAULTS[name]
    return {key: value for key, value in section.model_dump(mode="json").items() if value != defaults[key]}
