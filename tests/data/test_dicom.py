"""Grey levels against values worked out by hand from the standard's part 3, C.11."""

import io

import numpy as np
import pytest
from PIL import Image
from pydicom import Dataset, dcmread, encaps, pixels, uid

from causalshift import CausalShiftError
from causalshift.data.readers.images import read_image


def item(**tags):
    (made := Dataset()).update(tags)
    return made


def saved(stored):
    stored.save_as(stream := io.BytesIO(), enforce_file_format=True)
    return stream.getvalue()


def scan(values, photometric="MONOCHROME2", **tags):
    values = np.array(values, np.int16 if np.min(values) < 0 else np.uint16).reshape(-1, 2, 2)
    stored = item(SOPClassUID=uid.SecondaryCaptureImageStorage)
    stored.set_pixel_data(values if len(values) > 1 else values[0], photometric, 16)
    stored.update(tags)
    return stored


def shown(*values, **tags):
    return read_image(saved(scan(*values, **tags)), 2)[..., 0].ravel().tolist()


def table(first, bits, entries, stored_as="<u2"):
    made = Dataset()
    made.add_new("LUTDescriptor", "US", [len(entries), first, bits])
    made.add_new("LUTData", "OW", np.array(entries, stored_as).tobytes())
    return [made]


def test_an_enhanced_file_has_its_settings_in_groups_and_the_frames_own_come_first():
    def window(centre):
        return [item(WindowCenter=centre, WindowWidth=256)]

    rescale = [item(RescaleSlope=2, RescaleIntercept=-1000)]
    shared = {"SharedFunctionalGroupsSequence": [item(PixelValueTransformationSequence=rescale)]}
    shared["SharedFunctionalGroupsSequence"][0].FrameVOILUTSequence = window(128)
    frames = [[0, 510, 600, 900], [1, 2, 3, 4]]  # the first is -1000, 20, 200 and 800
    assert shown(frames, **shared) == [0, 20, 200, 255]
    own = [item(FrameVOILUTSequence=window(centre)) for centre in (138, 0)]
    assert shown(frames, **shared, PerFrameFunctionalGroupsSequence=own) == [0, 10, 190, 255]


@pytest.mark.parametrize(
    ("function", "width", "expected"),
    [
        ("", 4, [0, 85, 255, 255]),  # ((x - 99.5) / 3 + 0.5) * 255
        ("LINEAR", 1, [0, 0, 255, 255]),
        ("LINEAR_EXACT", 4, [0, 64, 191, 255]),  # ((x - 100) / 4 + 0.5) * 255
        ("SIGMOID", 4, [30, 69, 186, 225]),  # 255 / (1 + exp(100 - x))
        ("LINEAR", 0, [0, 64, 191, 255]),  # no window
    ],
)
def test_window_functions(function, width, expected):
    window = {"WindowCenter": 100, "WindowWidth": width, "VOILUTFunction": function}
    assert shown([98, 99, 101, 102], **window) == expected
    assert shown([98, 99, 101, 102], "MONOCHROME1", **window) == [255 - level for level in expected]


def test_an_unknown_function_is_named():
    with pytest.raises(CausalShiftError, match="VOILUTFunction is LOG"):
        shown([0, 1, 2, 3], WindowCenter=1, WindowWidth=4, VOILUTFunction="LOG")


def test_padding_is_black_and_sets_no_range():
    assert shown([-2000, 100, 120, 200], PixelPaddingValue=-2000) == [0, 0, 51, 255]
    assert shown([4000, 100, 120, 200], PixelPaddingValue=4095, PixelPaddingRangeLimit=4000) == [0, 0, 51, 255]
    assert shown([0, 100, 120, 200], "MONOCHROME1", PixelPaddingValue=0) == [0, 255, 204, 0]
    assert shown([4000, 0, 9, 300], PixelPaddingValue=4000, WindowCenter=128, WindowWidth=256) == [0, 0, 9, 255]
    assert shown([7, 7, 7, 7], PixelPaddingValue=7) == [0, 0, 0, 0]


@pytest.mark.parametrize("key", ["VOILUTSequence", "ModalityLUTSequence"])
def test_a_tables_output_spans_its_depth_whatever_the_picture_holds(key):
    assert shown([0, 11, 12, 900], **{key: table(10, 12, [819, 1638, 2457, 3276])}) == [51, 102, 153, 204]
    for stored_as in ("<u2", "u1"):
        long = table(0, 8, np.arange(1024) // 4, stored_as)
        assert shown([40, 256, 400, 800], **{key: long}) == [10, 64, 100, 200]


def test_a_table_may_start_below_zero_after_the_rescale():
    rescale = {"RescaleSlope": 1, "RescaleIntercept": -1000}
    assert shown([0, 999, 1000, 1001], **rescale, VOILUTSequence=table(2**16 - 2, 8, [5, 6, 7, 8])) == [5, 6, 7, 8]


@pytest.mark.parametrize(
    ("syntax", "message"),
    [
        (uid.JPEGExtended12Bit, r"in 12 bits, needs a decoder: pip install 'pylibjpeg\[libjpeg\]'"),
        (uid.HTJ2K, r"needs a decoder: pip install 'pylibjpeg\[openjpeg\]'"),
        (uid.MPEG2MPML, "is not supported"),
    ],
)
def test_a_compression_with_no_decoder_is_not_called_damage(monkeypatch, syntax, message):
    if syntax != uid.MPEG2MPML:
        monkeypatch.delitem(pixels.get_decoder(syntax)._available, "pylibjpeg", raising=False)
    stored = scan([0, 1, 2, 3], BitsStored=12, PixelData=encaps.encapsulate([b"ab"]))
    stored.file_meta.TransferSyntaxUID = syntax
    with pytest.raises(CausalShiftError, match=message):
        read_image(saved(stored), 2)


def test_with_its_decoder_12_bit_jpeg_is_read():
    pytest.importorskip("libjpeg")
    from pydicom.data import get_testdata_file

    stored = dcmread(get_testdata_file("JPGExtended.dcm", download=False))
    assert read_image(saved(stored), 64).max() > 100


def test_nor_is_a_bare_12_bit_jpeg_called_damaged():
    Image.new("L", (8, 8)).save(stream := io.BytesIO(), "JPEG")
    with pytest.raises(CausalShiftError, match="12-bit JPEG"):
        read_image(stream.getvalue().replace(b"\xff\xc0\x00\x0b\x08", b"\xff\xc1\x00\x0b\x0c"), 2)
