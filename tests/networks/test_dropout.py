import pytest
import torch

from causalshift.networks.model import Dropout


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.75])
def test_it_drops_its_share_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    values = torch.full((400, 250), 3.0)
    dropped = Dropout(rate)(values)
    assert dropped.unique().tolist() == pytest.approx([0, 3 / (1 - rate)])
    assert float((dropped == 0).float().mean()) == pytest.approx(rate, abs=0.01)
    assert torch.equal(Dropout(rate).eval()(values), values) and (values == 3).all()
