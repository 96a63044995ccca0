"""Images: decoded as a viewer shows them, and stored as pixels."""

import io
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL import Image
from pydantic import Field

from causalshift.config.backbone import NO_BACKBONE, BackboneOptions
from causalshift.config.data import DIGITS, MAX_SIZE, PACS, DataOptions, Resize
from causalshift.config.shortcuts import NameOptions
from causalshift.data.builtin.downloads import PINNED, download
from causalshift.data.builtin.synthetic import generate
from causalshift.data.examples import Examples, Unreadable, joined, unlabelled
from causalshift.data.named_tests import list_test_set
from causalshift.data.readers.decoding import read_images, read_with_provenance
from causalshift.data.readers.folders import is_image
from causalshift.data.readers.paths import existing
from causalshift.data.readers.sources import list_images
from causalshift.data.store.arrays import Store, Writer
from causalshift.data.store.pixels import PixelStore, ShardWriter
from causalshift.errors import CausalShiftError
from causalshift.execution.runtime import Runtime
from causalshift.inputs.describing import Describe, by_captions
from causalshift.inputs.kinds.base import Kind
from causalshift.words import counted

Input = str | os.PathLike[str] | bytes | Image.Image | np.ndarray
NEARLY_BLACK = 20
MAX_SMALL_NETWORK_SIZE = 128


class Images(Kind):
    """`size` and `resize` are the arguments of `read_image`. Scaling and normalisation are inside the networks."""

    name, noun, unit, preset = "images", "image", "image", "photos"
    foreign_keys, has_built_ins, most_named = ("columns.text", "columns.pair", "columns.vector", "unused"), True, None
    export_key, pictured, listed_by, chunk = "preprocessing", True, "path", 64
    audited_with = "facebook/dinov2-small"

    size: int = Field(ge=1, le=MAX_SIZE)
    resize: Resize

    @classmethod
    def recognises(cls, source: Path, options: DataOptions) -> bool:
        return True

    def listed(self, options: DataOptions, labelled: bool) -> Examples:
        if name := options.generator_name:
            made = generate(name, options.seed, None if options.source == DIGITS else existing(options.source))
            layout = f"the built-in data set {name!r}"
            return Examples(made.rows, made.rows["id"].tolist(), lambda: iter(made.pixels), [], layout)
        source = download(options.source) if options.source in PINNED else existing(options.source)
        return list_images(source, options, labelled)

    def files(self, options: DataOptions) -> list[Path]:
        if options.source in (DIGITS, PACS):
            return [file for name in options.tests for file in list_test_set(self, name, options).files]
        if options.generator:
            source = existing(options.source)
            return sorted(file for file in (source, *source.rglob("*")) if file.is_file())
        return super().files(options)

    def fitted(self, examples: Examples, options: DataOptions) -> Self:
        return self.model_copy(update={"size": len(next(examples.items()))}) if options.generator_name else self

    def read(self, examples: Examples) -> Iterator[np.ndarray | Unreadable]:
        return read_images(examples, self.size, self.resize)

    def read_with_provenance(self, examples: Examples) -> Iterator[tuple[np.ndarray | Unreadable, dict[str, str]]]:
        return read_with_provenance(examples, self.size, self.resize)

    def doubt(self, item: np.ndarray) -> str | None:
        dark = "Nearly black, as 12-bit scans in 16-bit files are: {}. Stretch such scans to the full range first."
        return dark if item.max() < NEARLY_BLACK else None

    def writer(self, prepared: Path, count: int) -> Writer:
        needed, free = count * self.size**2 * 3, shutil.disk_usage(prepared).free
        if needed > free:
            raise CausalShiftError(
                f"{counted(count, 'image')} at {self.size} px take {needed / 1e9:,.1f} GB, and as much again in DVC's "
                f"cache; this disk has {free / 1e9:,.1f} GB free. Lower data.size, or free some space."
            )
        return ShardWriter(prepared / "pixels", self.size, count)

    def store(self, prepared: Path) -> Store:
        return PixelStore(prepared)

    def check(self, backbone: BackboneOptions, options: DataOptions) -> None:
        if backbone.name == NO_BACKBONE:
            raise CausalShiftError("backbone.name is none, and images need a network. Name cnn or a pretrained one.")
        if not backbone.pretrained and not options.generator_name and self.size > MAX_SMALL_NETWORK_SIZE:
            raise CausalShiftError(
                f"backbone.name {backbone.name} takes images up to {MAX_SMALL_NETWORK_SIZE} px, and data.size is "
                f"{self.size}. Lower it, or name a pretrained backbone."
            )

    def encoder(self, backbone: BackboneOptions, notify: Callable[[str], object]) -> Any:
        from causalshift.networks.backbone_sources import open_backbone

        opened = open_backbone(backbone, self.size, notify)
        opened.description = opened.description.model_copy(update={"int8": backbone.int8})
        return opened

    def extractor(self) -> Callable[[Any, Any], np.ndarray]:
        from causalshift.networks.backbone_inference import extract_features

        return extract_features

    def describers(self, store: Store, options: NameOptions, runtime: Runtime) -> list[tuple[Describe, int]]:
        captions = [(by_captions(store, options, runtime), 48)] if options.model else []
        return [*captions, *super().describers(store, options, runtime)]

    def exported(self, options: DataOptions, backbone: Path) -> Self:
        return self.model_copy(update={"resize": options.resize})

    def suits(self, shape: tuple[int, ...], encoder: Any) -> bool:
        return self.size == (getattr(encoder, "size", None) if encoder else shape[-1])

    def usage(self, code: Callable[[str], str]) -> list[str]:
        return [
            "```sh\ncausalshift predict DIR IMAGES --out predictions.csv\n"
            "causalshift evaluate DIR LABELLED_IMAGES\n```",
            f"An image is turned upright, converted to sRGB on a white background, "
            f"{'cropped to its central square and resized' if self.resize == 'crop' else 'stretched'} to "
            f"{self.size} by {self.size} px with Pillow's bicubic filter, and divided by 255.",
        ]

    def gather(self, inputs: Input | Iterable[Input], open_path: Callable[[Path], Examples]) -> Examples:
        return joined(_one_input(item, number, open_path) for number, item in enumerate(_several(inputs)))


def _one_input(item: Input, number: int, open_path: Callable[[Path], Examples]) -> Examples:
    """Its locations are what the `path` column of the predictions shows."""
    if isinstance(item, bytes | Image.Image | np.ndarray):
        return unlabelled([f"image {number}"], lambda: iter([item if isinstance(item, bytes) else _encoded(item)]))
    if not isinstance(item, str | os.PathLike):
        raise TypeError(f"Expected a path, bytes, a PIL image or a uint8 array, not {type(item).__name__}")
    path = existing(os.fspath(item), "an input")
    if path.is_file() and is_image(path.name):
        return replace(unlabelled([os.fspath(item)], lambda: iter([path])), files=[path])
    listed = open_path(path)
    # A manifest's own spelling of each path lets the user join the two tables.
    return listed if path.is_dir() else replace(listed, locations=listed.rows["id"].tolist())


def _several(inputs: Input | Iterable[Input]) -> Iterable[Input]:
    if isinstance(inputs, np.ndarray):
        return inputs if inputs.ndim == 4 or inputs.dtype.kind in "OU" else [inputs]
    return [inputs] if isinstance(inputs, str | os.PathLike | bytes | Image.Image) else inputs


def _encoded(image: Image.Image | np.ndarray) -> bytes:
    """A lossless file, so that an image in memory goes through the same decoding as one on disk."""
    if isinstance(image, np.ndarray):
        if image.dtype != np.uint8 or not (image.ndim == 2 or (image.ndim == 3 and image.shape[2] in (1, 3, 4))):
            raise CausalShiftError(
                f"An image array must be uint8 [height, width] or [height, width, 1, 3 or 4 channels]; this one is "
                f"{image.dtype} {list(image.shape)}."
            )
        image = Image.fromarray(image[..., 0] if image.shape[2:] == (1,) else image)
    stream = io.BytesIO()
    kept = {"exif": image.getexif(), "icc_profile": image.info.get("icc_profile")}
    if image.mode in ("1", "L", "LA", "P", "RGB", "RGBA", "I;16"):
        image.save(stream, "PNG", compress_level=0, **kept)
    else:
        orientation = {tag: value for tag, value in image.getexif().items() if tag == 0x0112}
        image.save(stream, "TIFF", compression="raw", tiffinfo=orientation, icc_profile=kept["icc_profile"])
    return stream.getvalue()
