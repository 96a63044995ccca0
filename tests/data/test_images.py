import io
import zlib

import numpy as np
import pytest
from data.samples import png, prepared, tree, write
from PIL import Image

from causalshift.data.examples import Unreadable
from causalshift.data.readers.folders import is_image
from causalshift.data.readers.images import read_image


def saved(image, kind="PNG", **settings):
    stream = io.BytesIO()
    image.save(stream, kind, **settings)
    return stream.getvalue()


def distance(one, other):
    return np.abs(one.astype(float) - other).mean()


def test_black_strokes_on_nothing_are_black_on_white():
    pixels = np.zeros((8, 8, 4), np.uint8)
    pixels[:4, :, 3] = 255
    found = read_image(saved(Image.fromarray(pixels)), 8)
    assert (found[:4].max(), found[4:].min()) == (0, 255)


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_16_bit_grey_is_scaled(kind):
    levels = np.arange(0, 256, 4).reshape(8, 8)
    assert (read_image(saved(Image.fromarray((257 * levels).astype(np.uint16)), kind), 8) == levels[..., None]).all()


@pytest.mark.parametrize(("mode", "kind"), [("CMYK", "JPEG"), ("P", "GIF"), ("P", "PNG"), ("RGB", "WEBP")])
def test_colours_survive(mode, kind):
    assert distance(read_image(saved(Image.new("RGB", (9, 9), (204, 51, 0)).convert(mode), kind), 8), [204, 51, 0]) < 4


def test_exif_rotation_is_applied():
    upright, exif = Image.open(io.BytesIO(png(0))), Image.Exif()
    exif[0x0112] = 6
    assert (read_image(saved(upright.rotate(90), exif=exif), 8) == np.asarray(upright)).all()


def test_the_content_decides_the_format_and_no_usual_suffix_is_passed_over():
    tree()
    for suffix in ("jpg", "JFIF", "gif", "jpeg", "webp"):
        write(f"data/a/cat/odd.{suffix}", png(suffix))
    assert prepared()["examples"] == 21


def test_a_cut_jpeg_is_not_padded_with_grey():
    whole = saved(Image.open(io.BytesIO(png(0))).resize((200, 200)), "JPEG")
    with pytest.raises(Unreadable, match="cut short"):
        read_image(whole[: len(whole) // 2], 8)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [11_000, 50_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    small = png(0)
    header = small[12:16] + 2 * side.to_bytes(4) + small[24:29]
    with pytest.raises(Unreadable, match="limit of 120 megapixels"):
        read_image(small[:12] + header + zlib.crc32(header).to_bytes(4) + small[33:], 8)


def test_every_real_file_reads(real_data):
    files = [file for file in (real_data / "image-formats").glob("*/*") if file.name != "LICENSE"]
    assert len(files) > 70
    for file in files:
        assert is_image(file.name)
        pixels = read_image(file, 32)
        assert pixels.shape == (32, 32, 3)
        assert pixels.min() < pixels.max(), file.name


@pytest.mark.parametrize(
    ("reference", "pattern", "within"),
    [
        ("exif/Portrait_1.jpg", "exif/Portrait_*", 3),
        ("pillow/hopper.png", "pillow/hopper_orientation_*", 6),
        ("pillow/hopper.png", "pillow/hopper.*", 6),
        ("pillow/hopper.png", "pillow/hopper_[lj]*.tif", 3),
        ("pillow/pil_sample_rgb.jpg", "pillow/pil_sample_cmyk.jpg", 12),
        ("pillow/pil123rgba.png", "pillow/pil123p.png", 3),
        ("pillow/transparent.png", "pillow/transparent.webp", 3),
        ("pillow/16bit.cropped.tif", "pillow/16bit.*", 0),
        ("pngsuite/basn0g16.png", "pngsuite/basi0g16.png", 0),
        ("pngsuite/tp1n3p08.png", "pngsuite/tb??[23]*.png", 2),
        ("pngsuite/tbwn0g16.png", "pngsuite/tbbn0g04.png", 6),
    ],
)
def test_one_picture_in_many_forms_looks_the_same(real_data, reference, pattern, within):
    folder = real_data / "image-formats"
    wanted = read_image(folder / reference, 32)
    distances = {file.name: distance(read_image(file, 32), wanted) for file in folder.glob(pattern)}
    assert max(distances.values()) <= within, distances
