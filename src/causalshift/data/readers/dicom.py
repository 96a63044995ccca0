"""A DICOM file's first frame as a viewer shows it. Sections are those of the standard's part 3."""

import warnings
from typing import IO, Any

import numpy as np
import pydicom
from PIL import Image
from pydicom import Dataset, pixels, uid

from causalshift.data.examples import Unreadable

# Scanners often write values that the standard forbids, in fields that are not read here.
warnings.filterwarnings("ignore", category=UserWarning, module="pydicom")

WINDOW_FUNCTIONS = ("LINEAR", "LINEAR_EXACT", "SIGMOID")


def open_dicom(stream: IO[bytes], name: str, most_pixels: int) -> Image.Image:
    stored = pydicom.dcmread(stream, force=True)
    if "Rows" not in stored:
        raise Unreadable(name, "it holds no picture, or is not DICOM")
    if stored.Rows * stored.Columns > most_pixels:
        raise Image.DecompressionBombError
    if "TransferSyntaxUID" not in stored.file_meta:  # as in old files, which have no preamble
        stored.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    _need_decoder(stored, name)
    values = pixels.pixel_array(stored, index=0)
    if stored.PhotometricInterpretation == "PALETTE COLOR":
        values = pixels.apply_color_lut(values, stored)[..., :3]
        levels = _levels(values, 0, np.iinfo(values.dtype).max)
    elif values.ndim == 3:
        levels = _levels(values, 0, 2**stored.BitsStored - 1)
    else:
        padding = _padding(values, stored)
        levels = _grey(values, padding, stored, name)
        levels = np.where(padding, 0, 255 - levels if stored.PhotometricInterpretation == "MONOCHROME1" else levels)
    return Image.fromarray(np.rint(levels).astype(np.uint8))


def _need_decoder(stored: Dataset, name: str) -> None:
    """pydicom counts Pillow and GDCM as decoders of a compression even at depths that they refuse."""
    syntax, deep = stored.file_meta.TransferSyntaxUID, stored.get("BitsStored", 8) > 8
    try:
        decoder = pixels.get_decoder(syntax)
    except NotImplementedError as error:
        raise Unreadable(name, f"its compression, {syntax.name}, is not supported. Save it uncompressed") from error
    is_2000 = syntax in uid.JPEG2000TransferSyntaxes
    too_deep = deep and (syntax == uid.JPEGExtended12Bit or (is_2000 and stored.SamplesPerPixel > 1))
    able = {"pylibjpeg", "gdcm"} if is_2000 else {"pylibjpeg"}
    if not decoder.is_available or (too_deep and not able.intersection(decoder.available_plugins)):
        package = "'pylibjpeg[openjpeg]'" if is_2000 else "'pylibjpeg[libjpeg]'" if too_deep else "python-gdcm"
        depth = f" in {stored.BitsStored} bits" if too_deep else ""
        raise Unreadable(name, f"its compression, {syntax.name}{depth}, needs a decoder: pip install {package}")


def _padding(values: np.ndarray, stored: Dataset) -> np.ndarray:
    """Which stored values are no part of the picture (C.7.5.1.1.2)."""
    kind = {"float32": "Float", "float64": "DoubleFloat"}.get(values.dtype.name, "")
    given = [stored.get(f"{kind}PixelPadding{end}") for end in ("Value", "RangeLimit")]
    if given[0] is None:
        return ~np.isfinite(values)
    # The cast mends a negative value that was written as an unsigned one.
    ends = np.array([end for end in given if end is not None]).astype(values.dtype if values.itemsize > 1 else int)
    return ~np.isfinite(values) | ((values >= ends.min()) & (values <= ends.max()))


def _grey(values: np.ndarray, padding: np.ndarray, stored: Dataset, name: str) -> np.ndarray:
    """Levels in 0..255: through the first window, or a table, or else from the lowest value to the highest (C.11)."""
    modality = _of_first_frame(stored, "PixelValueTransformationSequence")
    view = _of_first_frame(stored, "FrameVOILUTSequence")
    values, white = np.where(padding, 0, values), None
    slope, intercept = _first(modality.get("RescaleSlope")), _first(modality.get("RescaleIntercept"))
    if modality.get("ModalityLUTSequence"):
        values, white = _looked_up(values, modality.ModalityLUTSequence[0], stored)
    elif slope is not None and intercept is not None:
        values = pixels.apply_modality_lut(values, modality)
    if window := _window(view, name):
        with np.errstate(over="ignore"):  # a sigmoid's far tail
            return pixels.apply_windowing(values, window)
    if view.get("VOILUTSequence"):
        values, white = _looked_up(values, view.VOILUTSequence[0], stored, signed=(intercept or 0) < 0)
    if white:
        return _levels(values, 0, white)
    picture = values if padding.all() else values[~padding]
    return _levels(values, float(picture.min()), float(picture.max()))


def _of_first_frame(stored: Dataset, macro: str) -> Dataset:
    """An enhanced file keeps these settings with each frame, or once for all (C.7.6.16). Others have them on top."""
    for groups in ("PerFrameFunctionalGroupsSequence", "SharedFunctionalGroupsSequence"):
        if stored.get(groups) and (items := stored[groups][0].get(macro)):
            return items[0]
    return stored


def _window(view: Dataset, name: str) -> Dataset | None:
    """The first window, if it is valid, as that of an 8-bit picture, so that pydicom maps it to 0..255."""
    centre, width = _first(view.get("WindowCenter")), _first(view.get("WindowWidth"))
    function = str(view.get("VOILUTFunction") or "LINEAR").upper()
    if centre is None or width is None or width <= 0 or (function == "LINEAR" and width < 1):
        return None
    if function not in WINDOW_FUNCTIONS:
        raise Unreadable(name, f"its VOILUTFunction is {function}, and not one of {', '.join(WINDOW_FUNCTIONS)}")
    window = Dataset()
    window.PhotometricInterpretation, window.BitsStored, window.PixelRepresentation = "MONOCHROME2", 8, 0
    window.WindowCenter, window.WindowWidth, window.VOILUTFunction = centre, width, function
    return window


def _looked_up(values: np.ndarray, table: Dataset, stored: Dataset, signed: bool = False) -> tuple[np.ndarray, int]:
    """A table's outputs, and the highest that its depth allows (C.11.2.1.1). `signed` inputs may start below zero.

    pydicom 3.0's `apply_voi` holds the index in the entries' type, so it reads an 8-bit table modulo 256.
    """
    count, first, bits = table.LUTDescriptor
    count, entries = count or 2**16, table.LUTData
    if isinstance(entries, bytes):
        word = "<u2" if stored.file_meta.TransferSyntaxUID.is_little_endian else ">u2"
        entries = np.frombuffer(entries, word)
    entries = np.ravel(entries)
    if bits == 8 and len(entries) < count:  # two to a word
        entries = entries.astype("<u2").view(np.uint8)
    if signed and first >= 2**15:  # a file that does not state its types leaves pydicom to take it for unsigned
        first -= 2**16
    return entries[(np.rint(values.astype(float)) - first).clip(0, count - 1).astype(int)], 2**bits - 1


def _first(value: Any) -> float | None:
    return None if value in (None, "") else float(np.ravel(value)[0])


def _levels(values: np.ndarray, black: float, white: float) -> np.ndarray:
    return 255 * ((values.astype(np.float32) - black) / ((white - black) or 1)).clip(0, 1)
