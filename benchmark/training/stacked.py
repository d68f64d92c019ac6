"""All seeds of a cell in one pass, for graph encoders, whose steps are too small to fill a GPU."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.func import functional_call, vmap

from graphprompt_bench.benchmark.core.graphs import PackedGraphs
from graphprompt_bench.benchmark.core.method import Method
from graphprompt_bench.benchmark.core.ops.acceleration import real_nodes, switched, tensor_float32
from graphprompt_bench.benchmark.core.registry import BACKBONES, INPUT_KINDS, PASSED
from graphprompt_bench.benchmark.core.weights import State
from graphprompt_bench.benchmark.training.device_graphs import DeviceGraphs
from graphprompt_bench.benchmark.training.loop import Progress
from graphprompt_bench.benchmark.training.optimiser import Optimiser, Trained
from graphprompt_bench.benchmark.training.resources import PlannedRun
from graphprompt_bench.benchmark.training.state import TrainState

IGNORED_CLASS = -100  # what cross-entropy leaves out
EAGER_STEPS = 2  # before a shape is captured, so that libraries and the optimiser have set themselves up


def can_stack(run: PlannedRun) -> bool:
    """Whether a cell's seeds train in one pass."""
    method, settings = run.learner, run.spec.protocol.settings
    if not (issubclass(method, Method) and method.stackable and settings["accelerate"]):
        return False
    if run.spec.backbone_name.startswith(PASSED):  # nothing says that it runs under `vmap`, or on padding
        return False
    if "global_attention" in BACKBONES[run.spec.backbone_name].sites:  # its shapes follow the graphs' sizes
        return False
    has_own_steps = method.overrides("train_epoch") or method.overrides("training_step")
    rebuilds_tensors = method.overrides("after_epoch") and settings["encoder_mode"] == "train"
    # Clipping by the joint norm would tie the seeds together.
    seeds_are_independent = settings["optimiser"] == "adamw" and not settings["clip_norm"]
    suits_data = INPUT_KINDS[run.spec.data.modality].stacks_seeds and run.resources.dataset.bounds is None
    is_special = has_own_steps or rebuilds_tensors or method.overrides("auxiliary_loss")
    return suits_data and seeds_are_independent and not is_special


def stacked_first_loss(state: TrainState, positions: np.ndarray) -> Tensor:
    """The loss of a few training samples as a stack of one seed computes it, with a place left empty."""
    loss, samples = _PaddedLoss(state), np.append(positions, len(state.train))[None]
    tensors = {key: tensor.detach()[None] for key, tensor in state.predictor.tensors().items()}
    return _losses(loss, tensors, torch.tensor(samples, device=loss.labels.device), loss.capacity(samples))[0]


def _losses(loss: _PaddedLoss, stacked: State, samples: Tensor, capacity: tuple[int, int]) -> Tensor:
    def loss_of(tensors: State, own_samples: Tensor) -> Tensor:
        return functional_call(loss, tensors, (own_samples, capacity), tie_weights=False)

    return vmap(loss_of, randomness="different")(stacked, samples)


class StackedSteps:
    """Each seed's tensors become slices of stacked ones. The seeds share nothing but kernel launches."""

    def __init__(self, states: Sequence[TrainState]) -> None:
        first = states[0]
        self.states = states
        self.settings = first.predictor.settings
        self.count = len(first.train)
        self.device = first.train.labels.device
        self.loss = _PaddedLoss(first)
        self.slices = [state.predictor.tensors() for state in states]
        self.stacked = {key: self._stack(key) for key in self.slices[0]}
        own = first.predictor.trainable()
        self.trained = {key: self.stacked[key] for key in own}
        trained = [
            Trained(self.stacked[key], first.predictor.learning_rate(key), own[key].ndim > 1) for key in own
        ]
        on_cuda = self.device.type == "cuda"
        self.optimiser = Optimiser(trained, self.settings, first.train.batch_count, capturable=on_cuda)
        self.chosen = torch.zeros(len(states), self.settings.batch_size, dtype=torch.long, device=self.device)
        self.totals = torch.zeros(len(states), device=self.device)
        self.replays: dict[tuple[int, int], Callable[[], None]] = {}

    def _stack(self, key: str) -> Tensor:
        members = [tensors[key] for tensors in self.slices]
        stacked = torch.stack(members).detach()
        for member, own in zip(members, stacked, strict=True):
            member.data = own
        return stacked.requires_grad_(members[0].requires_grad)

    def epoch(self, epoch: int, progress: Progress) -> list[Tensor]:
        size = self.settings.batch_size
        orders = np.stack([state.train.order(state.spec.seed, epoch) for state in self.states])
        orders = np.pad(orders, [(0, 0), (0, -orders.shape[1] % size)], constant_values=self.count)
        steps = orders.reshape(len(orders), -1, size).swapaxes(0, 1)
        self.states[0].predictor.set_training(True)
        self.totals.zero_()
        for on_host, on_device in zip(steps, torch.tensor(steps, device=self.device), strict=True):
            self.chosen.copy_(on_device)
            capacity = self.loss.capacity(on_host)
            if capacity not in self.replays:
                step = partial(self._step, capacity)
                self.replays[capacity] = CudaReplay(step, self.device) if self.device.type == "cuda" else step
            self.replays[capacity]()
            self.optimiser.advance()
            progress(self.optimiser.fraction_done)
        self.states[0].predictor.set_training(False)
        for tensors in self.slices:
            # The slices changed through their base, which whatever was cached from them cannot see.
            torch.autograd.graph.increment_version(list(tensors.values()))
        return list(self.totals.cpu())

    def _step(self, capacity: tuple[int, int]) -> None:
        with tensor_float32():
            losses = _losses(self.loss, self.stacked, self.chosen, capacity)
            self.optimiser.update(losses.sum())
        self.totals += losses.detach() * (self.chosen < self.count).sum(1) / self.states[0].train.epoch_size


class _PaddedLoss(nn.Module):
    """One seed's loss on a row of sample numbers, in which the split's length marks an empty place."""

    def __init__(self, state: TrainState) -> None:
        super().__init__()
        loader = state.train
        self.method = state.predictor.method
        self.backbone = self.method.backbone
        missing = IGNORED_CLASS if loader.task.kind == "multiclass" else torch.nan
        self.labels = torch.cat([loader.labels, torch.full_like(loader.labels[:1], missing)])
        self.graphs = None
        if state.trains_on_features:
            self.features = F.pad(loader.features(readout=self.method.own_readout), (0, 0, 0, 1))
        else:
            assert isinstance(loader.inputs, PackedGraphs)
            self.graphs = DeviceGraphs(loader.inputs, loader.samples, loader.labels.device)

    def capacity(self, samples: np.ndarray) -> tuple[int, int]:
        return self.graphs.capacity(samples) if self.graphs else (0, 0)

    def forward(self, samples: Tensor, capacity: tuple[int, int]) -> Tensor:
        if self.graphs is None:
            return self.method.loss(self.method.classify(self.features[samples]), self.labels[samples])
        batch = self.graphs.batch(samples, capacity)
        with switched(real_nodes, torch.arange(capacity[0], device=samples.device)[:, None] < batch.ptr[-2]):
            return self.method.loss(self.method(batch)[:-1], self.labels[samples])


class CudaReplay:
    """Runs a step that reads and writes only fixed tensors: at first as it is, then as a CUDA graph."""

    def __init__(self, step: Callable[[], None], device: torch.device) -> None:
        self.step, self.device, self.calls = step, device, 0
        self.graph: Any = torch.cuda.CUDAGraph()
        self.stream: Any = torch.cuda.Stream(device)

    def __call__(self) -> None:
        self.calls += 1
        with torch.cuda.device(self.device):
            if self.calls <= EAGER_STEPS:
                self.stream.wait_stream(torch.cuda.current_stream())
                with torch.cuda.stream(self.stream):
                    self.step()
                torch.cuda.current_stream().wait_stream(self.stream)
                return
            if self.calls == EAGER_STEPS + 1:
                with torch.cuda.graph(self.graph, stream=self.stream):
                    self.step()
            self.graph.replay()
