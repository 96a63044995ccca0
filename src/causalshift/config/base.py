"""What every section of params.yaml has in common."""

import typing
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from causalshift.config.yaml import Written
from causalshift.errors import CausalShiftError, suggest


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else () if value is None else [value]


# One name may be written without brackets, and null is none.
Names = Annotated[tuple[str, ...], BeforeValidator(as_list)]
Numbers = Annotated[tuple[int, ...], BeforeValidator(as_list)]
OR_NULL = BeforeValidator(lambda value: {} if value is None else value)


class Options(BaseModel):
    """A frozen section that refuses unknown keys by name."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        if isinstance(values, typing.Mapping):
            for key in values:
                if key not in cls.model_fields:
                    hint = suggest(str(key), cls.model_fields) or f" Known: {', '.join(cls.model_fields) or 'none'}."
                    raise ValueError(f"unknown key {key!r}.{hint}")
            fields = cls.model_fields
            return {key: _spelt(each) if _holds_names(fields[key].annotation) else each for key, each in values.items()}
        return values


def _holds_names(annotation: Any) -> bool:
    if inner := [each for each in typing.get_args(annotation) if each not in (type(None), ...)]:
        return all(map(_holds_names, inner[:1] if typing.get_origin(annotation) is Annotated else inner))
    return annotation is str


def _spelt(value: Any) -> Any:
    if isinstance(value, typing.Mapping):
        return {key: _spelt(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_spelt, value))
    return value.text if isinstance(value, Written) else value


@contextmanager
def naming_keys(*section: str) -> Iterator[None]:
    """Turn a failed validation of `section` into one message that names the key and the value."""
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join([*section, *map(str, first["loc"])])
        if first["type"] == "value_error":
            problem = str(first["ctx"]["error"])
        elif first["type"] == "missing":
            problem = "this key is required"
        elif first["type"] == "model_type":
            problem = f"this is a section of keys, not {first['input']!r}"
        else:
            problem = f"{first['msg'][0].lower()}{first['msg'][1:]}, not {first['input']!r}"
        stop = "" if problem[-1] in ".?" else "."
        raise CausalShiftError(f"params.yaml: {key}{': ' if key else ''}{problem}{stop}") from error


def first_fault(error: ValidationError, *section: str) -> str:
    """For a stored file: the key, and what is wrong with it."""
    fault = error.errors()[0]
    return f"{'.'.join(map(str, (*section, *fault['loc']))) or 'its content'}: {fault['msg']}"
