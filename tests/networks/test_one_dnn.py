import pytest
import torch
from torch import nn

from causalshift.networks import one_dnn

LAYERS = [
    *(nn.Linear(9, 5, bias=bias) for bias in (True, False)),
    nn.Conv2d(4, 6, 1),
    nn.Conv2d(4, 6, 1, stride=(2, 1), padding=(0, 3), groups=2, bias=False),
    nn.Conv2d(4, 6, 1, padding="same"),
    nn.Conv2d(4, 6, 3, padding=1, padding_mode="reflect"),
]


@pytest.mark.skipif(not hasattr(torch.ops.mkldnn, "_linear_pointwise"), reason="this torch has no oneDNN")
@pytest.mark.parametrize("layer", LAYERS, ids=str)
@pytest.mark.parametrize("batch", [(2,), ()])
def test_a_layer_gives_what_torch_gives(monkeypatch, layer, batch):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX512")
    inputs = torch.randn(*batch, 4, 9, 7, generator=torch.Generator().manual_seed(0)).mT
    with torch.inference_mode():
        expected = layer(inputs)
        with one_dnn.through_one_dnn(inputs.device):
            torch.testing.assert_close(layer(inputs), expected)
