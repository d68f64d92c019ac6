"""A saved run, or several seeds of one, ready to predict."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from graphprompt_bench.benchmark.commands.predict.finding import RunReference, saved_models
from graphprompt_bench.benchmark.commands.predict.inputs import Reader
from graphprompt_bench.benchmark.core.console import log
from graphprompt_bench.benchmark.core.data import Task, Unlabelled
from graphprompt_bench.benchmark.core.device import choose_device
from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.core.overrides import Assignments, parse_assignments
from graphprompt_bench.benchmark.core.plugins import load_plugins
from graphprompt_bench.benchmark.core.storage import data_folder
from graphprompt_bench.benchmark.evaluation.scoring import Scorer
from graphprompt_bench.benchmark.records.spec import RunSpec
from graphprompt_bench.benchmark.training.leakage import count_trained_on
from graphprompt_bench.benchmark.training.run import scores_of
from graphprompt_bench.benchmark.training.saved_model import SavedModel, WeightsSearch, load_model


def load_run(
    run: RunReference,
    *,
    backbone: torch.nn.Module | None = None,
    weights: str | Path | None = None,
    plugin: str | Path | Iterable[str | Path] = (),
    data_root: str | Path | None = None,
    device: str = "auto",
    offline: bool = False,
) -> TrainedRun:
    """Opens saved runs.

    Args:
        run: A saved prompt, its record, or several of either. An output folder stands for all seeds of its
            best method on validation.
        backbone: The model, if one was passed to `run`. It must have the same weights, layers and code.
        weights: Where the backbone's weights are now, if they have moved. They must be the very same file.
    """
    load_plugins(plugin)
    search = WeightsSearch(weights, data_folder(data_root), offline, backbone)
    models = [load_model(path, search, choose_device(device)) for path in saved_models(run)]
    if len({_reads_and_predicts(model.spec) for model in models}) > 1:
        raise BenchmarkError(
            "These runs were not trained on the same task and data, so they cannot be averaged."
        )
    return TrainedRun(models, search.data_root, offline)


@dataclass(frozen=True)
class TrainedRun:
    """Its `inputs` are whatever `run` takes as a dataset. A dataset's name stands for its test split."""

    models: list[SavedModel]
    data_root: Path
    offline: bool

    @property
    def spec(self) -> RunSpec:
        return self.models[0].spec

    @property
    def task(self) -> Task:
        return self.models[0].task

    def predict(self, inputs: Any, *, set: Assignments = None) -> pd.DataFrame:
        """A row for each row, image, node or graph, in order. An unparsable one has empty predictions.

        With several seeds the predictions are their mean, and each has its standard deviation beside it.
        """
        source, samples = self._reader(set).unlabelled(inputs)
        self._check_one_test_split(inputs)
        by_seed = np.stack(
            [_as_predictions(self.task, model.predict(source.inputs, samples)) for model in self.models]
        )
        table = pd.DataFrame(_columns(self.task, by_seed), index=source.rows, copy=False)
        table = table.reindex(range(len(source.ids)))
        return pd.concat([_given_columns(source, taken=table.columns), table], axis=1)

    def embed(self, inputs: Any, *, set: Assignments = None) -> np.ndarray:
        """The prompted embeddings, with a row for each row of `predict`, and NaN where that is empty.

        Those of different seeds cannot be averaged, so these are the first's, which in a folder is the best.
        """
        source, samples = self._reader(set).unlabelled(inputs)
        embedded = self.models[0].embed(source.inputs, samples)
        rows = np.full((len(source.ids), embedded.shape[1]), np.nan, embedded.dtype)
        rows[source.rows] = embedded
        return rows

    def evaluate(self, data: Any, *, set: Assignments = None) -> pd.DataFrame:
        """Scores on labelled data: a row for each metric, and where there are several for each target.

        The `mean` and `std` are over the seeds, each scored alone.
        """
        dataset = self._reader(set).labelled(data, self.task)
        self._check_one_test_split(data)
        samples = dataset.split.test
        scorer = Scorer.of(replace(dataset, task=self.task), samples)
        known = (model.seen for model in self.models if model.seen is not None)
        seen = max((count_trained_on(hashes, dataset, samples) for hashes in known), default=None)
        if seen:
            log.warning(
                f"{seen:,} of these {len(samples):,} samples were in the run's training or validation split."
            )
        rows = []
        for model in self.models:
            for score in scores_of(scorer, model.predict(dataset.inputs, samples)):
                rows.append((score.metric.name, "all", score.value))
                rows += [
                    (score.metric.name, *pair) for pair in zip(self.task.names, score.by_target, strict=False)
                ]
        scores = pd.DataFrame(rows, columns=["metric", "target", "score"]).astype({"score": float})
        table = scores.groupby(["metric", "target"], sort=False).score.agg(["mean", "std"]).reset_index()
        return table.assign(seeds=len(self.models), samples=len(samples), seen_in_training=seen)

    def _reader(self, assignments: Assignments) -> Reader:
        return Reader(self.spec, parse_assignments(assignments), self.data_root, self.offline)

    def _check_one_test_split(self, source: Any) -> None:
        options = self.spec.data.options
        has_own_splits = options["redraw_shots"] and options["shot_rule"] == "per_class_of_all"
        if len(self.models) > 1 and has_own_splits and self._reader(None).means_a_test_split(source):
            raise BenchmarkError("Each of these seeds has its own test split. Name one file in prompts/.")


def _reads_and_predicts(spec: RunSpec) -> str:
    return spec.data.key("name", "origin", "smiles_digest")


def _as_predictions(task: Task, outputs: np.ndarray) -> np.ndarray:
    """Probabilities, or values. In float64 confident predictions stay distinct, so they rank as logits do."""
    values = torch.tensor(outputs, dtype=torch.float64)
    if task.kind == "regression":
        return values.numpy()
    return (values.softmax(1) if task.kind == "multiclass" else values.sigmoid()).numpy()


def _columns(task: Task, by_seed: np.ndarray) -> dict[str, Any]:
    mean = by_seed.mean(0)
    columns: dict[str, Any] = {}
    names = list(task.names)
    if task.kind == "multiclass":
        columns["prediction"] = np.array(names)[mean.argmax(1)]
        names = [f"p({name})" for name in names]
    columns |= dict(zip(names, mean.T, strict=True))
    if len(by_seed) > 1:
        columns |= {f"std({name})": own for name, own in zip(names, by_seed.std(0, ddof=1).T, strict=True)}
    return columns


def _given_columns(source: Unlabelled, taken: pd.Index) -> pd.DataFrame:
    """The user's own columns. A label column gives way in name to its prediction."""
    given = source.columns or {source.id_name: source.ids}
    return pd.DataFrame(
        {f"{name} (given)" if name in taken else name: list(cells) for name, cells in given.items()}
    )
