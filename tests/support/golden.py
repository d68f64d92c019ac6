"""Short runs whose numbers are pinned, so that no result moves without a new `version`.

To pin a new case, or one whose version was raised, run `PYTHONPATH=.dev:tests python -m support.golden`.
Words after it narrow the work to the cases whose names hold any of them.
It refuses to re-pin numbers that moved while every version stayed the same.
"""

import json
import os
import sys
import tempfile
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

import numpy as np

from graphprompt_bench.benchmark import predict, pretrain, run
from graphprompt_bench.benchmark.core.registry import BACKBONES, METHODS, OBJECTIVES
from graphprompt_bench.benchmark.core.weights import read_tensors
from graphprompt_bench.benchmark.protocols.recipes import recipe_for
from support import REPOSITORY
from support.graphs import collection, communities, write_network
from support.samples import LARGER_SIZES, SMILES, backbone_for, prompt_methods, write_images, write_molecules

PINNED = REPOSITORY / "tests" / "golden" / "pinned.json"
# Wide enough for another processor's rounding, and narrow enough for any change of arithmetic.
TOLERANCE = {"rtol": 1e-3, "atol": 2e-4}
SMALL_ENCODER = {"pretrain.epochs": 2, "pretrain.width": 16}
BARELY_TRAINED = {"pretrain.epochs": 1, "pretrain.optimiser": "sgd", "pretrain.lr": 1e-6}
SMALL_IMAGES = {"image_size": 32, "batch_size": 5, "lr": 1e-3}
# A probe fits this data almost perfectly, which would leave the steps too little to move.
TRAINED_TO_THE_END = {"head_start": "random", "choose_from": 2}
FROM_PROBE = (("head_start", "probe"),)
PROBE_ON_VALIDATION = (*FROM_PROBE, ("least_validation", 1))
# The head's and the prompt's. A run's spec holds its rates, so a new default needs no new version.
RATES = {"molecules": (1e-3, 1e-3), "amounts": (1e-3, 1e-3), "images": (1e-3, 1e-2)}
RATES_ON_PLAIN_GRAPHS = (1e-2, 1e-3)
# Where those would move a prompt by less than the tolerance, or a backbone too far.
PROMPT_RATES = {"psp": 0.1, "graphprompt": 0.01, "graphprompt_plus": 0.01}
IMAGE_PROMPT_RATES = {"vpt": 0.1, "full": 1e-4, "scratch": 1e-4}
# At the usual rate these leave outputs so close that rounding decides a ROC-AUC.
NEARLY_TIED = {("edgeprompt", "molecules"), ("vfpt", "molecules")}
LONGER_STEPS = (("optimiser", "sgd"), ("lr", 0.01))
UNTRAINED_TEACHER = (("teacher", "vit_ti"), ("teacher_weights", "random"), ("teacher_size", 32))
FOR_ESTIMATORS = {
    "molecules": ("molecule", "graph"),
    "amounts": ("molecule", "graph"),
    "graphs": ("graph", "graph"),
    "nodes": ("graph", "node"),
}


class Case(NamedTuple):
    """A run of a method, or with no method a pre-training."""

    method: str | None
    backbone: str | None
    data: str
    objective: str | None = None
    protocol: str = "standard"
    settings: tuple = ()
    shots: int | None = None

    @property
    def name(self):
        changed = [f"{key}={value}" for key, value in self.settings]
        shots = self.shots and f"{self.shots} shots"
        words = [self.method or "pretrain", self.backbone, self.data, self.objective, self.protocol, shots]
        return " ".join(filter(None, [*words, *changed]))

    @property
    def versions(self):
        """Of everything that the case runs. Raising any one of them lets its numbers move."""
        parts = [BACKBONES[self.backbone]] if self.backbone else []
        parts += [METHODS[self.method]] if self.method else []
        parts += [OBJECTIVES[self.objective]] if self.objective else []
        return [*(part.version for part in parts), recipe_for(self.protocol).version]


def cases():
    found = []
    for name in prompt_methods():
        method = METHODS[name]
        places = {"gin": "molecules", "graph_transformer": "graphs", "gcn": "nodes", "vit_ti": "images"}
        for backbone, data in places.items():
            suits_level = ("node" if data == "nodes" else "graph") in method.levels
            suits_inputs = data != "images" or "image" in (method.modalities or ["image"])
            if suits_level and suits_inputs and not method.missing_sites(BACKBONES[backbone]):
                settings = LONGER_STEPS if (name, data) in NEARLY_TIED else ()
                found.append(Case(name, backbone, data, method.needs_objective, settings=settings))
    for name in sorted({*METHODS.names()} - {*prompt_methods()}):
        estimator = METHODS[name]
        for data, (modality, level) in FOR_ESTIMATORS.items():
            suits_task = data != "amounts" or "regression" in estimator.tasks
            if suits_task and modality in estimator.modalities and level in estimator.levels:
                backbone = "gcn" if estimator.needs_backbone else None
                found.append(Case(name, backbone, data, estimator.needs_objective))
    for backbone in sorted({*BACKBONES.names()} - LARGER_SIZES):
        modalities = BACKBONES[backbone].modalities
        methods = (
            ("gpf", "full") if METHODS["vgp"].missing_sites(BACKBONES[backbone]) else ("vgp", "vpt", "full")
        )
        for modality, data in {"molecule": "molecules", "graph": "graphs", "image": "images"}.items():
            if modality in modalities:
                found += [Case(method, backbone, data) for method in methods]
    for objective in OBJECTIVES.names():
        for backbone, data, modality in (("gin", "molecules", "molecule"), ("gcn", "nodes", "graph")):
            if modality in OBJECTIVES[objective].modalities:
                found.append(Case(None, backbone_for(objective, backbone), data, objective))
    found += [
        Case(None, "vig_ti", "images", "supervised"),
        Case(None, "vig_ti", "images", "distill", settings=UNTRAINED_TEACHER),
        Case("gpf", "gin", "amounts"),
        Case("gpf", "gin", "amounts", settings=PROBE_ON_VALIDATION),
        Case("gpf", "gin", "molecules", settings=FROM_PROBE),
        Case("mlp_probe", "gin", "molecules", settings=FROM_PROBE),
        Case("linear", "gcn", "nodes", settings=PROBE_ON_VALIDATION),
        Case("gpf", "gcn", "nodes", "dgi", settings=(("level", "link"), *FROM_PROBE)),
        Case("vpt", "vit_ti", "images", settings=FROM_PROBE),
        Case("gpf", "gin", "molecules", shots=4),
        Case("gpf", "gin", "molecules", settings=(("optimiser", "sgd"), ("schedule", "steps"))),
        Case("gpf", "gin", "molecules", settings=(("weight_decay", 0.5), ("clip_norm", 0.1))),
        Case("gpf", "gcn", "nodes", "dgi", settings=(("level", "link"),)),
        Case("gpf", "gcn", "nodes", settings=(("ego_hops", 1), ("feature_width", 4))),
        Case("gpf", "gcn", "nodes", settings=(("noise_rate", 0.4), ("attack_budget", 0.2))),
        Case("gpf", "gin", "molecules", protocol="paper"),
        Case("edgeprompt_plus", "gin", "graphs", protocol="paper", shots=5),
        Case("vgp_released", "vig_ti", "images"),
        Case("vpt", "vit_ti", "images", protocol="paper", settings=(("prompt_lr", 1e-3),)),
    ]
    return list(dict.fromkeys(found))


def measure(case):
    """The case's numbers. It writes into the working folder."""
    data, settings = _write_data(case.data), dict(case.settings)
    if case.method and case.method not in prompt_methods():
        return _rounded(_fit(case, data))
    if case.method and case.protocol == "standard":
        settings = TRAINED_TO_THE_END | _rates(case) | settings
    if case.data == "images":
        settings = SMALL_IMAGES | settings
    elif case.data != "nodes":
        settings = {"batch_size": 12} | settings
    return _rounded(_run(case, data, settings) if case.method else _pretrain(case, data, settings))


def _rates(case):
    lr, prompt_lr = RATES.get(case.data, RATES_ON_PLAIN_GRAPHS)
    exceptions = IMAGE_PROMPT_RATES if case.data == "images" else PROMPT_RATES
    return {"lr": lr, "prompt_lr": exceptions.get(case.method, prompt_lr)}


def _rounded(numbers):
    return [float(f"{number:.6g}") for number in numbers]


def is_unchanged(numbers, pinned):
    return len(numbers) == len(pinned) and np.allclose(numbers, pinned, **TOLERANCE)


def _write_data(kind):
    if kind == "molecules":
        return write_molecules(Path("assay.csv"))
    if kind == "amounts":
        return write_molecules(Path("amounts.csv"), [len(smiles) / 7 for smiles in SMILES])
    if kind == "nodes":
        return write_network(Path("town"), communities())
    return write_images(Path("colours")) if kind == "images" else {"made": collection()}


def _last_predictions(data):
    return (
        predict("out", "made" if isinstance(data, dict) else data)[-3:]
        .select_dtypes(float)
        .to_numpy()
        .flatten()
    )


def _own_pretraining(case):
    settings = BARELY_TRAINED if case.data == "molecules" else SMALL_ENCODER
    if case.objective == "gft":  # after Adam's steps, rounding would decide which code is nearest
        settings = settings | BARELY_TRAINED
    return f"pretrain:{case.objective}", settings


def _fit(case, data):
    weights, settings = _own_pretraining(case) if case.objective else (None, {})
    (row,) = run(case.method, case.backbone, data, weights=weights, set=settings, out="out").itertuples()
    assert row.status == "ok", row.error
    return [row.test, *_last_predictions(data)]


def _run(case, data, settings):
    is_bundled = case.backbone == "gin" and case.data in ("molecules", "amounts")
    weights = "zinc_edgepred" if is_bundled else "random"
    if case.objective:
        weights, pretraining = _own_pretraining(case)
        settings |= pretraining
    if case.method == "gppt":
        settings["clusters"] = 7
    if case.method == "relief":
        settings["most_steps"] = 3
    # Adam's first steps turn the rounding in a vanishing gradient into whole steps.
    if case.method in ("full", "scratch") or (case.method, case.data) == ("vgp", "images"):
        settings["optimiser"] = "sgd"
    options = {"weights": weights, "protocol": case.protocol, "shots": case.shots, "epochs": 2}
    (row,) = run(case.method, case.backbone, data, set=settings, out="out", **options).itertuples()
    assert row.status == "ok", row.error
    record = json.loads(Path("out", "records", f"{row.run}.json").read_text())
    result = record["result"]
    assert result["best_epoch"] > 0, "The predictions must be those of a trained prompt."
    predictions = _last_predictions(data)
    damaged = [score for curve in result["robustness"].values() for _, score in curve]
    losses = [loss for loss in result["curve"]["loss"] + result["curve"]["val_loss"] if loss is not None]
    return [row.test, row.trainable_params, *losses, *predictions, *damaged]


def _pretrain(case, data, settings):
    if case.data == "nodes":
        settings["width"] = 16
    else:
        settings["batch_size"] = 64
    if case.data == "molecules" and not OBJECTIVES[case.objective].needs_labels:
        data = Path("unlabelled.txt")
        data.write_text("\n".join(SMILES))
    # From random weights, GIN's steps magnify rounding unless they are tiny.
    settings |= {"optimiser": "sgd", "lr": 1e-6 if case.backbone == "gin" else 1e-2}
    path = pretrain(case.backbone, data, "w.safetensors", objective=case.objective, epochs=3, set=settings)
    return read_tensors(path)[1]["training"]["loss"]


def pin(words):
    pinned = json.loads(PINNED.read_text()) if PINNED.exists() else {}
    kept, moved = {}, []
    for case in cases():
        if words and not any(word in case.name for word in words):
            kept |= {case.name: pinned[case.name]} if case.name in pinned else {}
            continue
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            os.environ["GRAPHPROMPT_CACHE"] = folder
            now = {"versions": case.versions, "numbers": measure(case)}
        before = pinned.get(case.name, {})
        if before.get("versions") != case.versions:
            kept[case.name] = now
            continue
        kept[case.name] = before
        if not is_unchanged(now["numbers"], before["numbers"]):
            moved.append(case.name)
    lines = (f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in kept.items())
    PINNED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    if moved:
        sys.exit(f"These moved with no new version, and keep their old numbers: {'; '.join(moved)}")


if __name__ == "__main__":
    pin(sys.argv[1:])
