"""What every section of params.yaml has in common."""

import typing
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator

from causalshift.errors import suggest


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


# One name may be written without brackets.
Names = Annotated[tuple[str, ...], BeforeValidator(_as_list)]
Numbers = Annotated[tuple[int, ...], BeforeValidator(_as_list)]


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
        return values
