"""An epoch of prompt tuning: the method's hooks, its steps, and validation."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from graphprompt_bench.benchmark.core.weights import State
from graphprompt_bench.benchmark.training.audit import GradientAudit
from graphprompt_bench.benchmark.training.observer import Observer
from graphprompt_bench.benchmark.training.stacked import StackedSteps
from graphprompt_bench.benchmark.training.state import TrainState
from graphprompt_bench.benchmark.training.steps import SingleSteps


class PromptTrainer:
    """Trains one seed, or several that are `stacked` into one pass."""

    def __init__(self, states: Sequence[TrainState], stacked: bool, observer: Observer | None = None) -> None:
        self.states = states
        self.epochs = states[0].epochs
        self.observer = observer or Observer()
        self.steps = StackedSteps(states) if stacked else SingleSteps(*states)
        self.gradients = GradientAudit(states[0].predictor, self.steps.trained)

    @property
    def is_finished(self) -> bool:
        return all(state.selection.is_out_of_patience() for state in self.states)

    def run_epoch(self, epoch: int) -> None:
        losses = self.train_one_epoch(epoch, from_probe=epoch == 1)
        for state, loss in zip(self.states, losses, strict=True):
            if state.selection.is_out_of_patience():  # a stacked seed that would have stopped on its own
                continue
            state.validate(epoch, loss)
            self.observer.epoch_ended(state.spec, epoch, self.epochs, state.curve[-1])

    def train_one_epoch(self, epoch: int, from_probe: bool = False) -> list[Tensor]:
        """Each seed's mean loss. Methods are in evaluation mode outside their steps."""
        for state in self.states:
            state.predictor.method.before_epoch(epoch - 1, self.epochs, state.train)
            if from_probe:  # after the hook, which may set what a forward pass needs
                state.start_from_probe()
        losses = self.steps.epoch(epoch, self.observer.progress)
        for state in self.states:
            state.predictor.method.after_epoch(epoch, self.epochs, state.train)
        return losses

    def state(self) -> tuple[dict[str, State], Any]:
        tensors, by_seed = {"optimiser": self.steps.optimiser.state()}, []
        for index, state in enumerate(self.states):
            groups, rest = state.save()
            tensors |= {f"{index} {name}": group for name, group in groups.items()}
            by_seed.append(rest)
        return tensors, {"seeds": by_seed, "had_gradients": sorted(self.gradients.reached)}

    def resume(self, epochs_done: int, tensors: dict[str, State], rest: Any) -> None:
        self.steps.optimiser.resume(tensors.get("optimiser", {}), epochs_done)
        self.gradients.reached.update(rest["had_gradients"])
        for index, state in enumerate(self.states):
            prefix = f"{index} "
            own = {
                name.removeprefix(prefix): group for name, group in tensors.items() if name.startswith(prefix)
            }
            state.resume(own, rest["seeds"][index])
