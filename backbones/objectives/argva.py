from torch import Tensor, nn

from graphprompt_bench.backbones.objectives.augmentations import sample_non_edges
from graphprompt_bench.benchmark.core.graphs import GraphBatch
from graphprompt_bench.benchmark.core.objective import Objective
from graphprompt_bench.benchmark.core.registry import register_objective

LATENT, HIDDEN = 32, 64


class GaussianHeads(nn.Linear):
    def forward(self, nodes: Tensor) -> tuple[Tensor, ...]:  # type: ignore[override]
        return super().forward(nodes).chunk(2, dim=1)


@register_objective("argva")
class AdversarialAutoencoder(Objective):
    """A variational autoencoder of the edges, whose codes a discriminator must take for Gaussian noise."""

    paper = "Pan et al., IJCAI 2018"
    damages_inputs = False

    def setup(self) -> None:
        from graphprompt_bench.benchmark.core.geometric import ARGVA

        discriminator = nn.Sequential(
            nn.Linear(LATENT, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, 1)
        )
        self.model = ARGVA(GaussianHeads(self.node_width, 2 * LATENT), discriminator)

    def forward(self, inputs: GraphBatch, labels: Tensor) -> Tensor:
        model, edges = self.model, inputs.edge_index
        codes, apart = model.encode(self.nodes(inputs)), sample_non_edges(inputs, edges)
        rebuilding = model.recon_loss(codes, edges, apart) if apart.numel() else 0
        # Each side of the game learns from its own loss alone, so one step serves both.
        model.discriminator.requires_grad_(False)
        fooling = model.reg_loss(codes)
        model.discriminator.requires_grad_(True)
        return rebuilding + model.kl_loss() / len(codes) + fooling + model.discriminator_loss(codes)
