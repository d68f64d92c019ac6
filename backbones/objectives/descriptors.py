import numpy as np
import torch
import torch.nn.functional as F
from pydantic import NonNegativeFloat
from torch import Tensor, nn

from graphprompt_bench.benchmark.core.data import Inputs
from graphprompt_bench.benchmark.core.descriptors import MORGAN_BINS, describe_in_parallel, descriptor_names
from graphprompt_bench.benchmark.core.errors import MismatchError
from graphprompt_bench.benchmark.core.graphs import GraphBatch, PackedGraphs
from graphprompt_bench.benchmark.core.objective import Objective
from graphprompt_bench.benchmark.core.registry import register_objective

FINGERPRINT_BYTES = MORGAN_BINS // 8
TYPICAL_LOGIT = -4.0  # about one bit in fifty is set


def predicted_descriptors() -> tuple[str, ...]:
    """QED is left out. It takes a quarter of the time, and mostly combines the others."""
    return tuple(name for name in descriptor_names() if name != "qed")


@register_objective("descriptors")
class DescriptorPrediction(Objective):
    """Descriptor prediction: predicts a molecule's RDKit descriptors and its Morgan fingerprint.

    Paper: "Molecular representation learning with language models and domain-relevant auxiliary tasks"
    <https://arxiv.org/abs/2011.13230>

        loss = Huber(W_d f(x), asinh(standardised descriptors)) + fingerprint_weight * BCE(W_m f(x), bits)

    The paper trains a SMILES transformer on the descriptors alone. Here the targets are what the `forest`
    baseline reads. Both heads are linear, so that a linear probe can read whatever f(x) has learned.

    Args:
        fingerprint_weight: As in the loss.

    Shapes:
        f(x) (B, C). A row of targets holds the 2,048 bits packed into 256 bytes, and then the descriptors.
    """

    class Options(Objective.Options):
        fingerprint_weight: NonNegativeFloat = 2.0
        """The weight of the fingerprint's loss beside the descriptors'."""

    paper = "after Fabian et al., 2020"
    modalities = ("molecule",)
    why_not_others = "it predicts chemical descriptors"
    damages_inputs = False

    @classmethod
    def targets(cls, inputs: Inputs, samples: np.ndarray) -> np.ndarray:
        if not isinstance(inputs, PackedGraphs) or inputs.smiles is None:
            raise MismatchError("Descriptors are computed from SMILES, and these molecules came as graphs.")
        bits, descriptors = describe_in_parallel(inputs.smiles[samples], predicted_descriptors())
        centred = descriptors - descriptors.mean(0, dtype=np.float64)
        deviation = centred.std(0)
        standardised = centred / np.where(deviation > 0, deviation, 1)
        # A rare group lies hundreds of deviations out, and would otherwise be most of the loss.
        return np.concatenate([bits, np.arcsinh(standardised)], axis=1, dtype=np.float16)

    def setup(self) -> None:
        self.to_descriptors = nn.Linear(self.backbone.width, len(predicted_descriptors()))
        self.to_fingerprint = nn.Linear(self.backbone.width, MORGAN_BINS)
        nn.init.constant_(self.to_fingerprint.bias, TYPICAL_LOGIT)

    def forward(self, inputs: GraphBatch, labels: Tensor) -> Tensor:
        features = self.backbone.features(inputs)
        descriptors = labels[:, FINGERPRINT_BYTES:].float()
        bits = _unpacked(labels[:, :FINGERPRINT_BYTES]).float()
        descriptor_loss = F.huber_loss(self.to_descriptors(features), descriptors)
        fingerprint_loss = F.binary_cross_entropy_with_logits(self.to_fingerprint(features), bits)
        return descriptor_loss + self.options.fingerprint_weight * fingerprint_loss


def _unpacked(packed: Tensor) -> Tensor:
    """The inverse of `np.packbits`: (B, n) bytes to (B, 8n) bits."""
    shifts = torch.arange(7, -1, -1, device=packed.device)
    return (packed.long()[:, :, None] >> shifts & 1).flatten(1)
