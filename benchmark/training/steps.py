"""The steps of one seed, a batch at a time."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from torch import Tensor, nn

from graphprompt_bench.benchmark.core.method import Batch
from graphprompt_bench.benchmark.training.loader import LabelledLoader
from graphprompt_bench.benchmark.training.loop import Progress, descend
from graphprompt_bench.benchmark.training.optimiser import Optimiser, Trained
from graphprompt_bench.benchmark.training.predictor import Predictor
from graphprompt_bench.benchmark.training.state import TrainState


class SingleSteps:
    def __init__(self, state: TrainState) -> None:
        self.state = state
        self.predictor = predictor = state.predictor
        self.trained = predictor.trainable()
        self._on_features = state.trains_on_features
        self._micro_batch_size = _micro_batch_size(predictor)
        trained = (Trained(t, predictor.learning_rate(key), t.ndim > 1) for key, t in self.trained.items())
        self.optimiser = Optimiser(trained, predictor.settings, state.train.batch_count)

    def epoch(self, epoch: int, progress: Progress) -> list[Tensor]:
        given = _Epoch(self, progress, epoch - 1, self.state.epochs)
        return [self.predictor.method.train_epoch(given).detach()]

    def descend(self, epoch: int, progress: Progress) -> Tensor:
        loader, readout = self.state.train, self.predictor.method.own_readout
        features = loader.shared_features(readout) if self._on_features else None
        self.predictor.set_training(True)
        loss = descend(
            self._loss, loader.shuffled(self.state.spec.seed, epoch, features), self.optimiser, progress
        )
        self.predictor.set_training(False)
        return loss

    def _loss(self, batch: Batch) -> Tensor:
        method = self.predictor.method
        if self._on_features:
            return method.batch_loss(method.classify(batch.inputs), batch)
        size, count = self._micro_batch_size, len(batch.labels)
        if not size or count <= size:
            return self._whole_loss(batch)
        *earlier, last = map(Batch, batch.inputs.split(size), batch.labels.split(size), strict=True)
        total = 0.0
        for micro_batch in earlier:  # each one's activations are freed before the next is computed
            loss = self._whole_loss(micro_batch) * (len(micro_batch.labels) / count)
            loss.backward()
            total += loss.item()
        return total + self._whole_loss(last) * (len(last.labels) / count)

    def _whole_loss(self, batch: Batch) -> Tensor:
        with self.predictor.kind.arithmetic():
            return self.predictor.method.training_step(batch)


@dataclass
class _Epoch:
    """What methods know as `Epoch`."""

    steps: SingleSteps
    progress: Progress
    done: int
    total: int

    @property
    def data(self) -> LabelledLoader:
        return self.steps.state.train

    def descend(self, only: Iterable[Tensor] | None = None) -> Tensor:
        trained = self.steps.trained.values()
        chosen = {*map(id, trained if only is None else only)}
        with _frozen([tensor for tensor in trained if id(tensor) not in chosen]):
            return self.steps.descend(self.done + 1, self.progress)


@contextmanager
def _frozen(tensors: list[Tensor]) -> Iterator[None]:
    for tensor in tensors:
        tensor.requires_grad_(False)
    try:
        yield
    finally:
        for tensor in tensors:
            tensor.requires_grad_(True)


def _micro_batch_size(predictor: Predictor) -> int | None:
    """How many samples to take at once, where taking a batch in pieces gives the same gradient."""
    method = predictor.method
    has_batch_norm = any(isinstance(module, nn.modules.batchnorm._BatchNorm) for module in method.modules())
    if not method.separable or has_batch_norm or predictor.adapts_statistics:
        return None
    return predictor.kind.micro_batch_size(method.task)
