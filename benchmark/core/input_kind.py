"""What the training loop needs to know about a kind of input. The built-in kinds are in `input_kinds/`."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from graphprompt_bench.benchmark.core.backbone import Backbone
from graphprompt_bench.benchmark.core.data import ImageView, Inputs, Task
from graphprompt_bench.benchmark.core.settings import Settings
from graphprompt_bench.benchmark.core.weights import Weights

if TYPE_CHECKING:
    from graphprompt_bench.benchmark.core.method import Method

# Gives a function's outputs for every sample of a split.
Apply = Callable[[Callable[[Any], Tensor]], Tensor]


@dataclass(frozen=True)
class QuickRun:
    """What runs when no dataset is named, and how a stand-in is trained if the weights cannot be had."""

    dataset: str
    full_dataset: str
    settings: dict[str, Any]
    stand_in_objective: str
    stand_in_settings: dict[str, Any]


class InputKind:
    """Images, molecules or any other kind, registered under the `modality` that its `Inputs` name.

    An instance serves one run, with that run's settings and backbone. The defaults suit any batch that has
    a `to(device)` method.
    """

    settings_type: ClassVar[type[Settings]] = Settings
    quick_run: ClassVar[QuickRun | None] = None
    # Whether the seeds of a `stackable` method can train in one pass.
    stacks_seeds: ClassVar[bool] = False
    # Whether all samples cost the same, and so much that timing a few of them tells the rate.
    has_costly_samples: ClassVar[bool] = False

    def __init__(self, settings: Any, backbone: Backbone) -> None:
        self.settings = settings
        self.backbone = backbone

    @classmethod
    def settings_for(cls, weights: Weights, is_quick_run: bool) -> dict[str, Any]:
        """The settings that follow from the weights."""
        return {}

    @classmethod
    def build_head(cls, width: int, outputs: int, depth: int) -> nn.Module:
        """The head that methods share. It is linear at depth 1, and has GPF's hidden layers beyond."""
        hidden = [layer for _ in range(depth - 1) for layer in (nn.Linear(width, width), nn.ReLU())]
        return nn.Sequential(*hidden, nn.Linear(width, outputs)) if hidden else nn.Linear(width, outputs)

    def configure_backbone(self) -> None:
        """Applies the settings that concern the backbone, before a method is built on it."""

    def configure_for(self, method: Method) -> None:
        """Is told the method that the batches are for, once it is built."""

    def cut_of(self, inputs: Inputs) -> object:
        """How samples are cut from these inputs, if that depends on the method and changes their features."""
        return None

    def load(self, inputs: Inputs, groups: Iterable[np.ndarray], seed: int | None = None) -> Iterator[Any]:
        """A batch on the backbone's device for each group of samples. A `seed` asks for augmentation.

        A method may write into what it is given, so a batch must share no memory with the dataset.
        """
        return (batch.to(self.backbone.device) for batch in inputs.batches(groups, ImageView()))

    @torch.no_grad()
    def apply(self, model: Callable[[Any], Tensor], inputs: Inputs, samples: np.ndarray) -> Tensor:
        """A model's outputs for these samples, in order."""
        size = len(samples) if inputs.is_one_batch else self.scoring_batch_size(inputs)
        groups = in_groups(np.arange(len(samples)), size)
        outputs = None
        for group, batch in zip(groups, self.load(inputs, (samples[own] for own in groups)), strict=True):
            with self.arithmetic():
                rows = model(batch).float()
            if outputs is None:  # one tensor from the start: many small, lasting ones would fragment the heap
                outputs = rows.new_empty(len(samples), *rows.shape[1:])
            outputs[group[0] : group[-1] + 1] = rows
        assert outputs is not None
        return outputs

    def is_augmented(self, task: Task) -> bool:
        """Whether training batches differ from those that are scored, and so cannot be encoded just once."""
        return False

    def mix(self, inputs: Any, labels: Tensor, task: Task) -> tuple[Any, Tensor]:
        """Any augmentation of a training batch that changes its labels too."""
        return inputs, labels

    def arithmetic(self) -> AbstractContextManager[Any]:
        """The precision and the kernels of a forward pass."""
        return nullcontext()

    def scoring_batch_size(self, inputs: Inputs) -> int:
        """How many samples to take at once when there is no backward pass."""
        return self.settings.batch_size

    def micro_batch_size(self, task: Task) -> int | None:
        """How many samples a `separable` method should take at once, if not the whole batch."""
        return None

    def probe(
        self, method: Method, apply: Apply, score: Callable[[Tensor], float | None], seed: int
    ) -> dict[str, Any]:
        """What else to record of a trained method on the test split."""
        return {}


def in_groups(positions: np.ndarray, size: int) -> list[np.ndarray]:
    return [positions[start : start + size] for start in range(0, len(positions), size)]
