"""KEY=VALUE changes to params.yaml, which keep its comments and order."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

from ruamel.yaml import YAML, YAMLError

from causalshift.config.params import params_from
from causalshift.config.yaml import TextKeys, load_yaml
from causalshift.errors import CausalShiftError
from causalshift.files import write_text
from causalshift.stages import layout


def change_params(settings: Sequence[str]) -> None:
    """In the project that is the current folder. Nothing is written unless the result is valid."""
    values = yaml().load(layout.PARAMS)
    for each in settings:
        merge(values, setting(each))
    params_from(as_read(values))
    write_text(layout.PARAMS, _dumped(values))


def as_read(values: Any) -> Any:
    """What a stage will find, once these values are written."""
    return load_yaml(_dumped(values))


def _dumped(values: Any) -> str:
    yaml().dump(values, text := io.StringIO())
    return text.getvalue()


def yaml() -> YAML:
    made = YAML()
    made.width, made.Composer = 4096, TextKeys
    made.representer.add_representer(
        type(None), lambda dumper, _: dumper.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    return made


def setting(text: str) -> Any:
    key, equals, value = text.partition("=")
    if not equals:
        raise CausalShiftError(f"--set takes KEY=VALUE, such as train.steps=300, not {text!r}.")
    try:
        nested = yaml().load(value)
    except YAMLError as error:
        raise CausalShiftError(f"--set {key}: {value!r} is not valid YAML.") from error
    for part in reversed(key.split(".")):
        nested = {part: nested}
    return nested


def merge(values: Any, changes: Mapping[str, Any]) -> None:
    for key, value in changes.items():
        if isinstance(value, Mapping) and isinstance(values.get(key), Mapping) and values[key]:
            merge(values[key], value)
        else:
            values[key] = value
