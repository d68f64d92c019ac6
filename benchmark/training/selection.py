"""Model selection: which epoch is kept, and when training stops. It sees validation scores only."""

from dataclasses import dataclass, field

from graphprompt_bench.benchmark.core.settings import Settings
from graphprompt_bench.benchmark.records.spec import MetricSpec

Point = dict[str, float | None]  # an epoch's `loss`, `val_loss`, `val` and perhaps `test`

# A score was still rising if it gained this fraction of itself in this last fraction of the epochs.
LEAST_GAIN, LAST_PART = 0.002, 0.1


def merit(metric: MetricSpec, val: float | None, val_loss: float | None) -> tuple[float, float]:
    """Ranks epochs and tuning trials. The loss settles ties, and decides alone if there is no score."""
    return metric.merit(val or 0), -(val_loss or 0)


@dataclass
class Selection:
    """Epoch 0 is the start, with the head fitted and the prompt untrained."""

    metric: MetricSpec
    settings: Settings
    epochs: int
    validation_size: int
    candidates: dict[int, Point] = field(default_factory=dict)  # by epoch, in order

    @property
    def validation_decides(self) -> bool:
        """The best epoch on a few samples is luck, and often the first. The last is then kept instead."""
        return self.validation_size >= self.settings.least_validation

    @property
    def best_epoch(self) -> int | None:
        """The earliest of equals."""
        return max(self.candidates, key=self._merit, default=None)

    def offer(self, epoch: int, point: Point) -> bool:
        """Whether this epoch is the best so far."""
        if epoch == self.epochs or (self.validation_decides and epoch >= self.settings.choose_from):
            self.candidates[epoch] = point
        return self.best_epoch == epoch

    def is_out_of_patience(self) -> bool:
        """Whether neither the score nor the loss has improved for `patience` epochs."""
        if not (self.settings.patience and self.candidates):
            return False
        by_score = max(self.candidates, key=lambda epoch: self._merit(epoch)[0])
        by_loss = max(self.candidates, key=lambda epoch: self._merit(epoch)[1])
        return max(self.candidates) - max(by_score, by_loss) >= self.settings.patience

    def was_still_rising(self) -> bool:
        """Whether the epochs ran out while the score still set new records."""
        scores = {epoch: self._merit(epoch)[0] for epoch in self.candidates}
        earlier = [score for epoch, score in scores.items() if epoch <= (1 - LAST_PART) * self.epochs]
        if not earlier or self.is_out_of_patience():
            return False
        return max(scores.values()) - max(earlier) > LEAST_GAIN * abs(max(earlier))

    def _merit(self, epoch: int) -> tuple[float, float]:
        point = self.candidates[epoch]
        return merit(self.metric, point["val"], point["val_loss"])
