"""A reference on disk: reference.json, and its arrays in reference.safetensors."""

from pathlib import Path

import numpy as np
from pydantic import ValidationError
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from causalshift.config.base import first_fault
from causalshift.deployment.reference import Reference, Watch
from causalshift.errors import CausalShiftError
from causalshift.files import read_json, write_json

FORMAT = 1
RECORD, ARRAYS = "reference.json", "reference.safetensors"


def save_reference(reference: Reference, folder: Path) -> None:
    arrays: dict[str, np.ndarray] = {}
    plain = reference.model_copy(update={"watches": list(map(_without_cells, reference.watches))})
    write_json(folder / RECORD, {"format": FORMAT} | plain.model_dump(mode="json", by_alias=True, context=arrays))
    (folder / ARRAYS).write_bytes(save(arrays))


def _without_cells(watch: Watch) -> Watch:
    """The words for a column's values quote the training table."""
    if watch.cue.origin != "column":
        return watch
    blank = {"values": [""] * len(watch.cue.values), "usual": None, "rare": None, "cells": [], "marks": None}
    return watch.model_copy(update={"cue": watch.cue.model_copy(update=blank)})


def load_reference(folder: Path) -> Reference:
    stored = read_json(folder / RECORD, FORMAT)
    try:
        return Reference.model_validate(stored, context=load_file(folder / ARRAYS))
    except ValidationError as error:
        raise CausalShiftError(f"{folder / RECORD} is damaged: {first_fault(error)}.") from error
    except (OSError, SafetensorError) as error:
        raise CausalShiftError(f"{folder / ARRAYS} is damaged or missing: {error}") from error
