"""Migrates format 1 records and saved prompts to today's types.

Format 1 named its code by a hash of the source text, so its runs all get version 0. It stored only the
settings and data options that differed from their defaults, which are therefore repeated here as they were.
"""

from typing import Any

from graphprompt_bench.benchmark.core.data_options import DataOptions
from graphprompt_bench.benchmark.core.storage import value_digest
from graphprompt_bench.benchmark.records.record import (
    DataSummary,
    Invocation,
    Provenance,
    RunRecord,
    RunResult,
    run_name,
)
from graphprompt_bench.benchmark.records.spec import (
    BackboneSpec,
    DataSpec,
    MethodSpec,
    MetricSpec,
    ProtocolSpec,
    RunSpec,
    TaskSpec,
    TuningSpec,
    WeightsSpec,
)

Stored = dict[str, Any]
UNKNOWN = ""  # what format 1 did not store

_SHARED_SETTINGS = {
    "epochs": 100,
    "batch_size": 32,
    "lr": 1e-3,
    "optimiser": "adamw",
    "weight_decay": 0.0,
    "schedule": "constant",
    "warm_up": 0.1,
    "clip_norm": None,
    "drop_last": False,
    "head_depth": 1,
    "encoder_mode": "frozen",
    "head_start": "random",
    "patience": None,
    "least_validation": 1,
    "choose_from": 1,
    "test_every": 1,
    "accelerate": False,
}
_GRAPH_SETTINGS = {"dropout": None, "noise_rate": None, "attack_budget": None}
_IMAGE_SETTINGS = {
    "image_size": None,
    "crop_fraction": None,
    "normalisation": "weights",
    "augment": "none",
    "mixup": 0.0,
    "label_smoothing": 0.0,
    "position_bias": True,
    "train_positions": False,
}
_DATA_OPTIONS = {
    "smiles_column": None,
    "label_columns": None,
    "task": "auto",
    "split": "auto",
    "split_seed": 0,
    "shot_rule": "per_class",
    "redraw_shots": False,
    "level": "auto",
    "ego_hops": None,
    "feature_width": None,
}
# Options that came later, at the values that give format 1's form of the method.
_METHOD_OPTIONS: dict[str, Stored] = {"all_in_one": {"insertion": "edges"}}
_METRICS = {
    "multiclass": MetricSpec(name="accuracy", title="accuracy", higher_is_better=True, is_percentage=True),
    "multilabel": MetricSpec(name="roc_auc", title="ROC-AUC", higher_is_better=True, is_percentage=True),
    "regression": MetricSpec(name="rmse", title="RMSE", higher_is_better=False, is_percentage=False),
}


def migrate_record(old: Stored) -> RunRecord:
    data, typed = old["dataset"], old["typed"]
    spec = _spec_of_record(old)
    summary = DataSummary(
        **{key: data[key] for key in ("split", "split_digest", "n_train", "n_val", "n_test", "notes")},
        unscored_tasks=data["unscored_tasks"],
        constant_score=data.get("majority"),
    )
    result = RunResult(
        **{key: old[key] for key in RunResult.model_fields if key in old},
        tuned=_tuned(old),
    )
    invocation = Invocation(
        dataset=typed["dataset"],
        weights=typed["weights"],
        plugins=typed["plugin"],
        settings=old["stated_settings"],
        options={key: old["options"][key] for key in old["changed_options"]},
        data_options=typed["data_options"],
    )
    provenance = Provenance(
        package_version=old["code"]["version"],
        commit=None,
        machine=old.get("machine", {}),
        invocation=invocation,
        finished=old["finished"],
    )
    # Its saved prompt is still under the old id.
    name = run_name(spec).removesuffix(spec.id) + old["id"]
    return RunRecord(name=name, spec=spec, data=summary, result=result, provenance=provenance)


def migrate_model_header(old: Stored, record: RunRecord | None) -> Stored:
    """The header of a saved prompt. Its record, if that is at hand, knows the split that the header lacks."""
    data, task = old.get("data", {}), old["task"]
    notes = data.get("notes", {})
    data_spec = DataSpec(
        name=UNKNOWN,
        origin=UNKNOWN,
        digest=data.get("digest", UNKNOWN),
        split_digest=UNKNOWN,
        modality=old["modality"],
        feature_width=old.get("feature_width"),
        features=notes.get("features"),
        task=TaskSpec(**{"level": "graph"} | task, metric=_METRICS[task["kind"]]),
        options=_data_options(data.get("options", {}), notes),
        shots=None,
    )
    if record:
        known = {key: getattr(record.spec.data, key) for key in ("name", "origin", "split_digest", "shots")}
        data_spec = data_spec.replace(**known, options=record.spec.data.options)
    protocol = ProtocolSpec(
        name=record.spec.protocol.name if record else UNKNOWN,
        version=0,
        recipe=None,
        epoch_rule="validation",
        scores_every_epoch=False,
        settings=_settings(old["settings"], on_images=old["modality"] == "image"),
    )
    spec = RunSpec(
        method=MethodSpec(name=old["method"], version=0, options=_method_options(old)),
        backbone=_backbone(old),
        data=data_spec,
        protocol=protocol,
        seed=record.spec.seed if record else 0,
    )
    return {"spec": spec, "label_scale": old["label_scale"], "weights_file": old["weights_file"]}


def _spec_of_record(old: Stored) -> RunSpec:
    tuning = old.get("tuning")
    on_images = "image_size" in old["settings"]
    options = _method_options(old)
    method = MethodSpec(
        name=old["method"],
        version=0,
        source=old["code"]["digest"],
        # It stored what tuning chose in place of what tuning started from. The result has those values.
        options=options | dict.fromkeys(options.keys() & (tuning["space"] if tuning else ())),
        auxiliary_data=tuple(map(value_digest, old["auxiliary"])),
    )
    protocol = ProtocolSpec(
        name=old["protocol"],
        version=0,
        recipe=old["recipe"],
        epoch_rule=old["reports"],
        scores_every_epoch=old["protocol"] == "paper",
        settings=_settings(old["settings"], on_images),
    )
    return RunSpec(
        method=method,
        backbone=_backbone(old),
        data=_data_of_record(old, on_images),
        protocol=protocol,
        tuning=tuning and TuningSpec(trials=tuning["trials"], space=tuning["space"]),
        seed=old["seed"],
        is_trial="trial" in old,
    )


def _method_options(old: Stored) -> Stored:
    return _METHOD_OPTIONS.get(old["method"], {}) | old["options"]


def _tuned(old: Stored) -> Stored:
    if "tuning" not in old:
        return old.get("trial", {})
    searched = {key: value for key, value in old["options"].items() if key in old["tuning"]["space"]}
    return old["tuning"]["chosen"] | searched


def _data_of_record(old: Stored, on_images: bool) -> DataSpec:
    data, notes = old["dataset"], old["dataset"]["notes"]
    by_protocol = {"shot_rule": data.get("shot_rule") or "per_class", "redraw_shots": bool(data.get("draws"))}
    task = TaskSpec(
        kind=data["task"],
        names=(UNKNOWN,) * data["outputs"],
        level="graph" if "ego_hops" in notes else data.get("level", "graph"),
        metric=_METRICS[data["task"]],
    )
    return DataSpec(
        name=data["name"],
        origin=data["origin"],
        digest=data["digest"],
        split_digest=data.get("draws") or data["split_digest"],
        modality="image" if on_images else UNKNOWN,
        feature_width=None,
        features=notes.get("features"),
        task=task,
        options=_data_options(old["typed"]["data_options"] | by_protocol, notes),
        shots=old["shots"],
    )


def _backbone(old: Stored) -> BackboneSpec:
    weights = {"recipe": None} | old["weights"]
    is_released = weights.pop("released")
    return BackboneSpec(
        name=old["backbone"], version=0, weights=WeightsSpec(**weights, is_released=is_released)
    )


def _settings(stored: Stored, on_images: bool) -> Stored:
    return _SHARED_SETTINGS | (_IMAGE_SETTINGS if on_images else _GRAPH_SETTINGS) | stored


def _data_options(typed: Stored, notes: Stored) -> Stored:
    """They were stored as typed, without those that a protocol added."""
    values = _DATA_OPTIONS | {key: value for key, value in typed.items() if key in _DATA_OPTIONS}
    values |= {key: notes.get(key) for key in ("ego_hops", "feature_width")}
    return DataOptions.parse(values).model_dump(mode="json")
