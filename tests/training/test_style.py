import torch

from causalshift.training.style import mix_amplitudes, restyled


def test_a_flat_image_takes_the_mean_and_a_shape_keeps_its_place():
    dark, light = torch.full((1, 3, 8, 8), 0.2), torch.full((1, 3, 8, 8), 0.6)
    torch.testing.assert_close(mix_amplitudes(dark, light, torch.tensor([0.25])), torch.full_like(dark, 0.3))
    shape = torch.rand(1, 3, 9, 9, generator=torch.Generator().manual_seed(0))
    # A move changes only the phases.
    torch.testing.assert_close(mix_amplitudes(shape, 0.5 * shape.roll((2, 3), (2, 3)), torch.ones(1)), 0.5 * shape)


def test_the_style_comes_from_another_domain():
    torch.manual_seed(0)
    domains = (torch.arange(40) == 39).long()
    pixels = domains.float()[:, None, None, None].expand(-1, 3, 4, 4)
    assert (restyled(pixels, domains, torch.arange(39)).mean((1, 2, 3)) > 0).all()
    assert not restyled(0 * pixels, 0 * domains, torch.arange(5)).any()
