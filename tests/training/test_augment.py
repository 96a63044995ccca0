import pytest
import torch
from torchvision.transforms import RandomResizedCrop
from torchvision.transforms.v2 import functional as reference

from causalshift.training import augment


@pytest.mark.parametrize(
    ("ours", "theirs", "neutral"),
    [
        (augment.brighten, reference.adjust_brightness, 1),
        (augment.add_contrast, reference.adjust_contrast, 1),
        (augment.saturate, reference.adjust_saturation, 1),
        (augment.turn_hue, reference.adjust_hue, 0),
    ],
)
def test_each_image_gets_torchvisions_colour_change_by_its_own_amount(ours, theirs, neutral):
    torch.manual_seed(0)
    pixels, amounts = torch.randint(5, (4, 3, 9, 9)) / 4, torch.tensor([-0.3, -0.01, 0.0, 0.27])
    expected = torch.stack([theirs(image, neutral + float(by)) for image, by in zip(pixels, amounts, strict=True)])
    torch.testing.assert_close(ours(pixels, amounts.view(-1, 1, 1, 1)), expected, atol=1e-5, rtol=0)


def test_a_box_crops_and_flips():
    ramp = torch.arange(8.0).expand(1, 3, 8, 8)
    right_half_flipped = torch.tensor([[[-0.5, 0, 0.5], [0, 1, 0]]])
    assert augment.crop(ramp, right_half_flipped)[0, 0, 0].tolist() == [7, 6.75, 6.25, 5.75, 5.25, 4.75, 4.25, 3.75]


def test_boxes_lie_inside_the_image_and_are_spread_as_torchvisions():
    torch.manual_seed(0)
    boxes = augment.crop_boxes(3000)
    sides = boxes.diagonal(dim1=1, dim2=2)
    assert (sides.abs() + boxes[..., 2].abs() <= 1 + 1e-6).all()
    assert (sides[:, 0] < 0).float().mean() == pytest.approx(0.5, abs=0.04)
    image = torch.empty(3, 224, 224)
    theirs = (
        torch.tensor([RandomResizedCrop.get_params(image, (0.7, 1), (3 / 4, 4 / 3))[2:] for _ in range(1500)]) / 224
    )
    quartiles = torch.tensor([0.25, 0.5, 0.75])
    torch.testing.assert_close(sides.abs().quantile(quartiles, 0), theirs.quantile(quartiles, 0), atol=0.015, rtol=0)


def test_a_tenth_turns_grey_and_the_input_is_left_alone():
    torch.manual_seed(0)
    pixels = torch.rand(1000, 3, 4, 4)
    before, after = pixels.clone(), augment.domainbed(pixels)
    assert torch.equal(pixels, before) and 0 <= after.min() < after.max() <= 1
    assert (after[:, 0] == after[:, 1]).flatten(1).all(1).float().mean() == pytest.approx(0.1, abs=0.03)
