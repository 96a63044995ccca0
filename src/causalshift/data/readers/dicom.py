"""A DICOM file's first frame as a viewer shows it."""

import warnings
from typing import IO, Any

import numpy as np
import pydicom
from PIL import Image
from pydicom import pixels

from causalshift.data.examples import Unreadable

# Scanners often write values that the standard forbids, in fields that are not read here.
warnings.filterwarnings("ignore", category=UserWarning, module="pydicom")


def open_dicom(stream: IO[bytes], name: str, most_pixels: int) -> Image.Image:
    """Grey is shown through the file's first window, or else from its lowest value to its highest."""
    stored = pydicom.dcmread(stream, force=True)
    if "Rows" not in stored:
        raise Unreadable(name, "it holds no picture, or is not DICOM")
    if stored.Rows * stored.Columns > most_pixels:
        raise Image.DecompressionBombError
    if "TransferSyntaxUID" not in stored.file_meta:  # as in old files, which have no preamble
        stored.file_meta.TransferSyntaxUID = pydicom.uid.ImplicitVRLittleEndian
    if not pixels.get_decoder(syntax := stored.file_meta.TransferSyntaxUID).is_available:
        raise Unreadable(name, f"its compression, {syntax.name}, needs a decoder: pip install python-gdcm")
    values = pixels.pixel_array(stored, index=0)
    if stored.PhotometricInterpretation == "PALETTE COLOR":
        values = pixels.apply_color_lut(values, stored)[..., :3]
        return _scaled(values, 0, np.iinfo(values.dtype).max)
    if values.ndim == 3:
        return _scaled(values, 0, 2**stored.BitsStored - 1)
    values = pixels.apply_modality_lut(values, stored).astype(np.float32)
    centre, width = (_first(stored.get(key)) for key in ("WindowCenter", "WindowWidth"))
    if centre is not None and width is not None and width > 1:
        low, high = centre - width / 2, centre + width / 2 - 1
    else:
        values = pixels.apply_voi(values.astype(int), stored) if stored.get("VOILUTSequence") else values
        low, high = float(values.min()), float(values.max())
    return _scaled(values, *((high, low) if stored.PhotometricInterpretation == "MONOCHROME1" else (low, high)))


def _first(value: Any) -> float | None:
    return None if value in (None, "") else float(np.ravel(value)[0])


def _scaled(values: np.ndarray, black: float, white: float) -> Image.Image:
    shares = (values.astype(np.float32) - black) / ((white - black) or 1)
    return Image.fromarray(np.rint(255 * shares.clip(0, 1)).astype(np.uint8))
