"""Records whose arrays are stored apart from their JSON."""

from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainSerializer, SerializationInfo, ValidationInfo


def _set_aside(array: np.ndarray, info: SerializationInfo) -> str:
    arrays: Any = info.context
    name = str(len(arrays))
    arrays[name] = np.ascontiguousarray(array)
    return name


def _looked_up(value: Any, info: ValidationInfo) -> Any:
    return info.context.get(value) if isinstance(value, str) and info.context else value


# In JSON it is a key of the dictionary that is given as pydantic's `context`.
Array = Annotated[np.ndarray, BeforeValidator(_looked_up), PlainSerializer(_set_aside, when_used="json")]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, arbitrary_types_allowed=True)
