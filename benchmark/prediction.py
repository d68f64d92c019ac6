"""Applying a saved run to new molecules or images."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from graphprompt_bench.benchmark.core.console import say
from graphprompt_bench.benchmark.core.data import DataOptions, DataRequest, Task, Unlabelled
from graphprompt_bench.benchmark.core.errors import BenchmarkError
from graphprompt_bench.benchmark.core.storage import data_folder
from graphprompt_bench.benchmark.overrides import Assignments, parse_assignments
from graphprompt_bench.benchmark.plugins import load_plugins
from graphprompt_bench.benchmark.reporting.records import prompt_path, read_record, read_records, run_name
from graphprompt_bench.benchmark.saved_runs import load_model
from graphprompt_bench.benchmark.training.machine import choose_device
from graphprompt_bench.benchmark.training.parts import Part
from graphprompt_bench.datasets.sources import is_registered, load_dataset, read_unlabelled


def predict(
    run: str | Path,
    inputs: str | Path,
    *,
    weights: str | Path | None = None,
    set: Assignments = None,
    plugin: str | Path | Iterable[str | Path] = (),
    data_root: str | Path | None = None,
    device: str = "auto",
    offline: bool = False,
) -> pd.DataFrame:
    """A row for each row or image of `inputs`, in order. A row that cannot be parsed has empty predictions.

    `run` is a saved prompt, its record, or an output folder, whose best run on validation is then used.
    A dataset's name as `inputs` stands for its test part.
    """
    load_plugins([plugin] if isinstance(plugin, str | Path) else plugin)
    options = DataOptions.parse(parse_assignments(set))
    model = load_model(_find_saved(Path(run)), weights, choose_device(device), offline)
    backbone = model.method.backbone
    if is_registered(inputs):
        dataset = load_dataset(inputs, DataRequest(data_folder(data_root), offline, options))
        if dataset.inputs.modality != backbone.modality:
            raise BenchmarkError(f"The run reads {backbone.modality} inputs, which {inputs} does not have.")
        samples = dataset.split.test
        source = Unlabelled(dataset.inputs, "sample", [*map(str, samples)], np.arange(len(samples)))
    else:
        source = read_unlabelled(inputs, backbone.modality, options)
        samples = np.arange(len(source.inputs))
    outputs = model.scale.undo(model.outputs(Part(source.inputs, samples, backbone, model.settings)))
    table = pd.DataFrame(_columns(model.method.task, outputs), index=source.rows).reindex(
        range(len(source.ids))
    )
    table.insert(0, source.id_name, source.ids, allow_duplicates=True)
    return table


def _columns(task: Task, outputs: np.ndarray) -> dict[str, Any]:
    # In float64, confident predictions stay distinct, so they rank as the logits do.
    values = torch.from_numpy(outputs).double()
    if task.kind != "multiclass":
        return dict(
            zip(
                task.names, (values.sigmoid() if task.kind == "multilabel" else values).T.numpy(), strict=True
            )
        )
    chances = {
        f"p({name})": column for name, column in zip(task.names, values.softmax(1).T.numpy(), strict=True)
    }
    return {"prediction": np.array(task.names)[outputs.argmax(1)], **chances}


def _find_saved(path: Path) -> Path:
    if path.is_dir():
        path = _best_in(path)
    elif path.suffix == ".json" and (record := read_record(path)):
        path = prompt_path(path.resolve().parent.parent, record)
    if not path.is_file():
        raise BenchmarkError(f"No saved run at {path}.")
    return path


def _best_in(folder: Path) -> Path:
    runs = [record for record in read_records(folder) if record["status"] == "ok"]
    if not runs:
        raise BenchmarkError(f"{folder} holds no finished run.")
    validated_on = {(run["dataset"]["digest"], run["dataset"]["split_digest"]) for run in runs}
    if len(runs) > 1 and (len(validated_on) > 1 or runs[0]["val"] is None):
        raise BenchmarkError(
            f"The runs in {folder} have no validation score in common. Name a file in {folder / 'prompts'}."
        )
    best = max(runs, key=lambda run: (run["val"] or 0) * (-1 if run["metric"] == "rmse" else 1))
    say(f"Using {run_name(best)}, the best on validation of {len(runs)}.")
    return prompt_path(folder, best)
