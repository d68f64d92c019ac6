"""The base class of every prompting method."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol

import torch
from pydantic import PositiveFloat
from torch import Tensor, nn

from graphprompt_bench.benchmark.core.backbone import Backbone, Readout
from graphprompt_bench.benchmark.core.data import Task
from graphprompt_bench.benchmark.core.estimator import Learner
from graphprompt_bench.benchmark.core.graphs import GraphBatch
from graphprompt_bench.benchmark.core.losses import task_loss, within_bounds
from graphprompt_bench.benchmark.core.options import LogRange
from graphprompt_bench.benchmark.core.registry import INPUT_KINDS
from graphprompt_bench.benchmark.core.sites import Prompt


class Batch(NamedTuple):
    """A training step's samples."""

    inputs: Any  # normalised images, or a `GraphBatch`
    labels: Tensor
    bounds: Tensor | None = None  # as in a `Dataset`


class TrainingData(Protocol):
    """The training split of a dataset, which is all of it that a method ever sees."""

    task: Task

    @property
    def labels(self) -> Tensor: ...

    @property
    def auxiliary(self) -> Sequence[TrainingData]:
        """The training splits of the datasets that `Options.auxiliary_datasets` names."""

    def batches(self, samples: Tensor | None = None) -> Iterator[tuple[Any, Tensor]]:
        """Inputs and labels, in order and without augmentation, of all samples or of the given ones."""

    def features(self, samples: Tensor | None = None, readout: Readout | None = None) -> Tensor:
        """Pooled, unprompted features of all samples or of the given ones."""

    def apply(self, model: Callable[[Any], Tensor]) -> Tensor:
        """A function's outputs for every sample, without gradients."""

    @property
    def features_drift(self) -> bool:
        """Whether the features change between epochs, because the backbone trains or its statistics adapt."""


class Epoch(Protocol):
    """What `Method.train_epoch` is given."""

    done: int  # the epochs before this one
    total: int

    @property
    def data(self) -> TrainingData: ...

    def descend(self, only: Iterable[Tensor] | None = None) -> Tensor:
        """One pass of `training_step` with the shared optimiser, on all parameters or on `only` some.

        Returns the mean loss.
        """


class Method(Prompt, Learner):
    """A prompt and a head around a frozen backbone.

    A subclass creates its tensors in `setup` and overrides the sites that it uses.
    """

    class Options(Learner.Options):
        prompt_lr: PositiveFloat = 1e-3
        """The learning rate of everything that trains, other than the head."""

    search_space: ClassVar[dict[str, LogRange | list[Any]]] = {"prompt_lr": LogRange(1e-4, 1e-1)}
    least_head_depth: ClassVar[int] = 1
    # False keeps a shared head's random start, where the features at the start are not worth fitting.
    may_start_from_probe: ClassVar[bool] = True

    backbone: Backbone
    # False keeps an epoch from being chosen, while the method is not yet in its final form.
    selectable = True
    # Replaces a graph encoder's own readout. It has no parameters, so head-only methods still encode once.
    own_readout: Readout | None = None

    def __init__(self, backbone: Backbone, task: Task, options: Any = None, head_depth: int = 1) -> None:
        super().__init__()
        # Not a submodule, so the backbone is neither trained, switched to train mode nor saved.
        object.__setattr__(self, "backbone", backbone)
        self.task = task
        self.head_depth = max(head_depth, self.least_head_depth)
        self.options = options or self.parse_options(backbone.modality, {})
        self.head = self.build_head()
        self.setup()

    @classmethod
    def missing_sites(cls, backbone: Backbone | type[Backbone]) -> list[str]:
        needed = dict.fromkeys([*cls.sites(), *cls.needs])
        return [site for site in needed if site not in backbone.sites]

    # Building

    def build_head(self) -> nn.Module:
        kind = INPUT_KINDS[self.backbone.modality]
        return kind.build_head(self.backbone.width, self.task.outputs, self.head_depth)

    def setup(self) -> None:
        """Creates the prompt's tensors. One whose size depends on the data starts as `torch.empty(0)`."""

    def prepare(self, data: TrainingData) -> None:
        """Looks at the training data once, before the first epoch."""

    # Predicting

    def forward(self, inputs: Any) -> Tensor:
        return self.classify(self.represent(inputs))

    def represent(self, inputs: Any) -> Tensor:
        """The prompted embedding of each sample, which `classify` is given."""
        return self.backbone.read(inputs, self, self.own_readout)

    def classify(self, features: Tensor) -> Tensor:
        """The head site: from pooled features to logits, or to standardised values in regression."""
        return self.head(features)

    def input_offsets(self, batch: GraphBatch) -> Tensor | None:
        """What a feature prompt adds to each embedded node, from which PCR and APM are measured."""
        return None

    @property
    def head_only(self) -> bool:
        """Whether nothing before the head can change, so that fixed inputs need encoding only once."""
        has_own_pass = self.overrides("forward") or self.overrides("represent")
        return not (self.sites() or has_own_pass or self.backbone.has_trainable_weights)

    # Training

    def before_epoch(self, done: int, epochs: int, data: TrainingData) -> None:
        """Runs before each epoch's training."""

    def train_epoch(self, epoch: Epoch) -> Tensor:
        """Trains for an epoch, and returns its mean loss. It starts in evaluation mode."""
        return epoch.descend()

    def training_step(self, batch: Batch) -> Tensor:
        """The loss of one batch."""
        if not self.overrides("auxiliary_loss"):
            return self.batch_loss(self(batch.inputs), batch)
        features = self.represent(batch.inputs)
        return self.batch_loss(self.classify(features), batch) + self.auxiliary_loss(features, batch)

    def batch_loss(self, outputs: Tensor, batch: Batch) -> Tensor:
        """`loss` in float32, where a prediction on the right side of a bound costs nothing."""
        with torch.autocast(outputs.device.type, enabled=False):
            outputs = outputs.to(torch.promote_types(outputs.dtype, torch.float32))
            return self.loss(within_bounds(outputs, batch.labels, batch.bounds), batch.labels)

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return task_loss(self.task, outputs, labels)

    def auxiliary_loss(self, features: Tensor, batch: Batch) -> Tensor:
        """A term to add to the loss, which sees the batch and its prompted embeddings."""
        return features.new_zeros(())

    def after_epoch(self, done: int, epochs: int, data: TrainingData) -> None:
        """Runs after each epoch's training and before its validation."""

    def learning_rate(self, name: str) -> float:
        """The peak learning rate of a parameter outside the head."""
        return self.options.prompt_lr

    def own_optimisers(self) -> dict[str, torch.optim.Optimizer]:
        """Those that `train_epoch` steps itself. Their state is saved, so an interrupted run resumes."""
        return {}
