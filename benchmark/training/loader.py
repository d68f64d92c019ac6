"""One split of a dataset, served as batches on a backbone's device."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from graphprompt_bench.benchmark.core.backbone import Backbone, Readout
from graphprompt_bench.benchmark.core.data import Inputs, Task
from graphprompt_bench.benchmark.core.input_kind import InputKind, in_groups
from graphprompt_bench.benchmark.core.method import Batch
from graphprompt_bench.benchmark.core.sites import NO_PROMPT


class Encoding(NamedTuple):
    """A split's frozen features, which runs on the same weights share, and what they cost."""

    features: Tensor
    seconds: float
    cut: object = None  # `InputKind.cut_of` the inputs


Encodings = dict[Readout | None, Encoding]


@dataclass
class SplitLoader:
    """Samples to encode or to predict on."""

    inputs: Inputs
    samples: np.ndarray
    kind: InputKind
    encodings: Encodings = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.samples)

    @property
    def backbone(self) -> Backbone:
        return self.kind.backbone

    @property
    def batch_size(self) -> int:
        return len(self) if self.inputs.is_one_batch else self.kind.settings.batch_size

    def load(self, groups: Sequence[np.ndarray], seed: int | None = None) -> Iterator[Any]:
        """A batch for each group of positions within this split. A `seed` asks for augmentation."""
        return self.kind.load(self.inputs, (self.samples[group] for group in groups), seed)

    def apply(self, model: Callable[[Any], Tensor]) -> Tensor:
        """A model's outputs for every sample, in order."""
        return self.kind.apply(model, self.inputs, self.samples)

    @property
    def features_drift(self) -> bool:
        return self.backbone.has_trainable_weights or self.kind.settings.encoder_mode == "train"

    def features(self, samples: Tensor | None = None, readout: Readout | None = None) -> Tensor:
        """Pooled, unprompted features. They are a copy, so the caller may write into them."""
        if samples is None:
            return self.shared_features(readout).clone()
        chosen = replace(self, samples=self.samples[samples.cpu().numpy()], encodings={})
        return chosen.shared_features(readout)

    def shared_features(self, readout: Readout | None) -> Tensor:
        """The cached tensor itself, which no method may ever be handed."""
        known = self.encodings.get(readout)
        cut = self.kind.cut_of(self.inputs)
        if known is not None and known.cut == cut and not self.features_drift:
            return known.features
        started = time.perf_counter()
        features = self.apply(lambda inputs: self.backbone.read(inputs, NO_PROMPT, readout))
        if not self.features_drift:
            self.encodings[readout] = Encoding(features, time.perf_counter() - started, cut)
        return features


@dataclass(kw_only=True)
class LabelledLoader(SplitLoader):
    """What methods know as `TrainingData`."""

    task: Task
    labels: Tensor
    bounds: Tensor | None = None
    auxiliary: Sequence[LabelledLoader] = ()

    def batches(self, samples: Tensor | None = None) -> Iterator[tuple[Any, Tensor]]:
        positions = np.arange(len(self)) if samples is None else samples.cpu().numpy()
        groups = in_groups(positions, self.batch_size)
        return zip(self.load(groups), (self.labels[group] for group in groups), strict=True)

    @property
    def epoch_size(self) -> int:
        drops_last = self.kind.settings.drop_last and len(self) > self.batch_size
        return len(self) - len(self) % self.batch_size if drops_last else len(self)

    @property
    def batch_count(self) -> int:
        return -(-self.epoch_size // self.batch_size)

    def order(self, seed: int, epoch: int) -> np.ndarray:
        return np.random.default_rng([seed, epoch]).permutation(len(self))[: self.epoch_size]

    def shuffled(self, seed: int, epoch: int, features: Tensor | None = None) -> Iterator[Batch]:
        """An epoch's batches, which depend on nothing but the seed and the epoch's number.

        They hold rows of `features` in place of inputs, if those are given.
        """
        order = self.order(seed, epoch)
        groups = torch.from_numpy(order).to(self.labels.device).split(self.batch_size)
        all_inputs: Iterator[Any]
        if features is None:
            augmentation_seed = int(np.random.SeedSequence([seed, epoch]).generate_state(1)[0])
            all_inputs = self.load(in_groups(order, self.batch_size), augmentation_seed)
        else:
            all_inputs = (features.index_select(0, group) for group in groups)
        for inputs, group in zip(all_inputs, groups, strict=True):
            inputs, labels = self.kind.mix(inputs, self.labels.index_select(0, group), self.task)
            yield Batch(inputs, labels, None if self.bounds is None else self.bounds[group])
