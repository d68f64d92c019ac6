"""From what a user gave as weights, or left out, to weights that fit a dataset."""

from pathlib import Path
from typing import NamedTuple

from graphprompt_bench.benchmark.core.data import Dataset
from graphprompt_bench.benchmark.core.errors import BenchmarkError, MismatchError
from graphprompt_bench.benchmark.core.registry import BACKBONES, canonical
from graphprompt_bench.benchmark.core.weights import Weights
from graphprompt_bench.benchmark.suites import PRETRAIN

DEFAULT_OBJECTIVE = "edge_pred_gppt"


class ToPretrain(NamedTuple):
    objective: str
    dataset: str | None  # the run's own, if none


def to_pretrain(reference: str | Path | None) -> ToPretrain | None:
    """Reads `pretrain:OBJECTIVE` and `pretrain:OBJECTIVE@DATASET`."""
    if not str(reference).lower().startswith(PRETRAIN):
        return None
    objective, _, dataset = str(reference)[len(PRETRAIN) :].partition("@")
    return ToPretrain(canonical(objective), dataset or None)


def default_for_plain_features(backbone: str, registered_name: str | None, dataset: Dataset) -> str:
    """No encoder fits every feature width, so it is the dataset's own: released, or else trained here."""
    tag = f"{registered_name}_graphcl"
    is_as_released = dataset.task.level != "link" and "feature_width" not in dataset.notes
    return tag if is_as_released and tag in BACKBONES[backbone].released else PRETRAIN + DEFAULT_OBJECTIVE


def check_fit(weights: Weights, dataset: Dataset) -> None:
    inputs = dataset.inputs
    if weights.modality != inputs.modality:
        raise MismatchError(
            f"{weights.name} are {weights.modality} weights, and {dataset.name} has {inputs.modality} inputs."
        )
    if weights.feature_width != inputs.feature_width:
        raise MismatchError(
            f"{weights.name} read {weights.feature_width} features a node, and {dataset.name} has "
            f"{inputs.feature_width}. To align them, --set feature_width={weights.feature_width}."
        )
    whole, seen = dataset.notes.get("links_of"), weights.data.casefold()
    if whole and seen.partition(" links")[0] == whole.casefold() and seen != dataset.name.casefold():
        raise BenchmarkError(
            f"{weights.name} were pre-trained on edges that {dataset.name} holds out. "
            f"Use --weights {PRETRAIN}{DEFAULT_OBJECTIVE}, which never sees them."
        )
