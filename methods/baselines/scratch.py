from typing import ClassVar

from graphprompt_bench.benchmark.core.registry import register_method
from graphprompt_bench.methods.baselines.full import FullFineTuning
from graphprompt_bench.methods.common.random_weights import reinitialise


@register_method("scratch")
class FromScratch(FullFineTuning):
    """Training from scratch: full fine-tuning of the same architecture from random weights.

        logits = head(f(x))

    Each seed draws new weights for f. The table's weights give only the architecture, such as its depth and
    width, so this row shows what pre-training is worth.

    Shapes:
        f(x) (B, C) and logits (B, K), for B samples and K outputs.
    """

    stackable = True
    extra_hops = 0
    # Untrained batch norms scale features otherwise in training, where a probe's logits would blow up.
    may_start_from_probe = False
    defaults: ClassVar = {}  # there is nothing to forget, so images need no smaller learning rate

    def setup(self) -> None:
        reinitialise(self.backbone)
        super().setup()
