"""Decode an image as a viewer shows it. Training and prediction both come through `read_image`."""

import importlib.util
import io
import warnings
from functools import lru_cache
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image, ImageCms, ImageOps, JpegImagePlugin, UnidentifiedImageError

from causalshift.config.data import Resize
from causalshift.data.examples import Unreadable

MAX_PIXELS = 120_000_000
FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "JPEG2000", "AVIF")
HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")

# MAX_PIXELS is the limit here, and a damaged EXIF block does not spoil the picture.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.TiffImagePlugin")


def read_image(source: Path | bytes, size: int, resize: Resize = "stretch") -> np.ndarray:
    """Decode to sRGB, upright and on white, and resize bicubically: uint8 [size, size, 3].

    `stretch` keeps the whole picture; `crop` keeps its central square.
    """
    fit = ImageOps.fit if resize == "crop" else Image.Image.resize
    return np.array(fit(decoded(source, max(2 * size, 512)), (size, size), Image.Resampling.BICUBIC))


def decoded(source: Path | bytes, enough: int | None = None) -> Image.Image:
    """As a viewer shows it: whole, or with sides that are large `enough`."""
    name = "an image" if isinstance(source, bytes) else str(source)
    try:
        with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as stream:
            image = open_image(stream, name)
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            # JPEG can decode a camera's picture at a fraction of its size, several times faster.
            image.draft(None, (enough, enough) if enough else None)
            return _as_shown(image)
    except Unreadable:
        raise
    except Exception as error:  # Pillow's decoders raise many kinds of exception on damaged files.
        raise Unreadable(name, _reason(error)) from error


def open_image(stream: IO[bytes], name: str) -> Image.Image:
    if not (start := stream.read(132)):
        raise Unreadable(name, "the file is empty")
    stream.seek(0)
    try:
        if start[128:] != b"DICM":
            return Image.open(stream, formats=_formats())
    except UnidentifiedImageError:
        if start[4:8] == b"ftyp" and start[8:12] in HEIC_BRANDS:
            _need("pillow_heif", "heic", name)
            from pillow_heif import HeifImageFile

            stream.seek(0)
            return HeifImageFile(stream)
        if start.startswith(b"\xff\xd8\xff"):
            _refuse_deep_jpeg(stream, name)
        if not name.lower().endswith((".dcm", ".dicom")):
            raise
    _need("pydicom", "dicom", name)
    from causalshift.data.readers.dicom import open_dicom

    stream.seek(0)
    return open_dicom(stream, name, MAX_PIXELS)


def _refuse_deep_jpeg(stream: IO[bytes], name: str) -> None:
    """`Image.open` hides why its JPEG reader gave up."""
    stream.seek(0)
    try:
        JpegImagePlugin.JpegImageFile(stream)
    except SyntaxError as error:
        if "12-bit" in str(error):
            raise Unreadable(name, "it is a 12-bit JPEG, which is read only inside DICOM. Save it as PNG") from error


def _need(module: str, extra: str, name: str) -> None:
    if not importlib.util.find_spec(module):
        raise Unreadable(name, f"it is {extra.upper()}, which needs an extra: pip install 'causalshift[{extra}]'")


@lru_cache(maxsize=1)
def _formats() -> list[str]:
    Image.init()
    return [name for name in FORMATS if name in Image.OPEN]


def _reason(error: Exception) -> str:
    if isinstance(error, Image.DecompressionBombError):
        return f"it is larger than the limit of {MAX_PIXELS // 10**6} megapixels"
    if isinstance(error, UnidentifiedImageError):
        return "it is damaged, or not JPEG, PNG, WebP, TIFF, BMP, GIF, PNM, JPEG 2000, AVIF, HEIC or DICOM"
    if isinstance(error, FileNotFoundError):
        return "there is no such file"
    if isinstance(error, UnicodeEncodeError):
        return "its name cannot be spelt in this locale; set PYTHONUTF8=1"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    return f"it is cut short or damaged ({error})"


def _as_shown(image: Image.Image) -> Image.Image:
    _scale_colour_key(image)
    image.load()
    ImageOps.exif_transpose(image, in_place=True)
    profile = image.info.get("icc_profile")
    if image.mode.startswith(("I", "F")):
        image = _eight_bits(image)
    alpha = None
    if image.has_transparency_data:
        image = image.convert("LA" if image.mode in ("1", "L", "LA", "La") else "RGBA")
        alpha = image.getchannel("A")
        image = image.convert(image.mode[:-1])
    elif image.mode not in ("L", "RGB", "CMYK"):
        image = image.convert("RGB")
    transform = _to_srgb(profile, image.mode) if isinstance(profile, bytes) else None
    image = transform.apply(image) if transform else image.convert("RGB")
    return image if alpha is None else Image.composite(image, Image.new("RGB", image.size, "white"), alpha)


def _scale_colour_key(image: Image.Image) -> None:
    """Pillow rescales a PNG's samples to 8 bits, and leaves its transparent colour at the file's own depth."""
    key = image.info.get("transparency")
    if image.format != "PNG" or key is None:
        return
    stored_as = getattr(image, "tile")[0].args  # noqa: B009
    if stored_as == "RGB;16B":
        image.info["transparency"] = tuple(sample >> 8 for sample in key)
    elif stored_as in ("L;2", "L;4") and key < (levels := 2 ** int(stored_as[-1])):
        image.info["transparency"] = key * 255 // (levels - 1)


def _eight_bits(image: Image.Image) -> Image.Image:
    """Scale deep grey: integers from 0 to 65535 and floats from 0 to 1, or over their own range if they leave it."""
    values = np.nan_to_num(np.asarray(image, dtype=np.float32), posinf=0, neginf=0)
    low, high = 0.0, 1.0 if image.mode == "F" else 65535.0
    if values.min() < low or values.max() > high:
        low, high = float(values.min()), float(values.max())
    grey = np.rint((values - low) * (255 / ((high - low) or 1))).astype(np.uint8)
    if "transparency" in image.info:
        grey[values == image.info["transparency"]] = 255
    return Image.fromarray(grey)


@lru_cache(maxsize=32)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for a profile that is sRGB already, or that is broken: viewers ignore those too."""
    try:
        embedded = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if "srgb" in ImageCms.getProfileDescription(embedded).lower():
            return None
        return ImageCms.buildTransform(embedded, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (OSError, ImageCms.PyCMSError):
        return None
