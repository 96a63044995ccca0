import pytest
import torch

from causalshift.causal.graph import LatentGraph
from causalshift.config.causal import DagOptions


@pytest.fixture
def build_graph():
    """A frozen graph of two classes from edges such as (0, 1) and ("y", 2), all of strength 1.

    f_j = tanh(the sum of j's latent parents), and the label adds -1 or +1 to each of its children.
    """

    def build(latents, edges, **options):
        graph = LatentGraph(latents, 2, DagOptions(hidden=1, **options))
        with torch.no_grad():
            for parameter in graph.parameters():
                parameter.zero_()
            graph.mechanisms.output.fill_(1)
            for source, target in edges:
                if source == "y":
                    graph.from_label[:, target] = torch.tensor([-1.0, 1.0])
                elif target == "y":
                    graph.to_label[source] = torch.tensor([-1.0, 1.0])
                else:
                    graph.mechanisms.first[source, target] = 1
        graph.freeze()
        return graph

    return build
