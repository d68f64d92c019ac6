import re

import numpy as np
import pytest
import torch

from graphprompt_bench.backbones.objectives.distill import Distillation
from graphprompt_bench.benchmark import BenchmarkError, create_backbone, pretrain, run
from graphprompt_bench.benchmark.core.weights import read_tensors
from support.samples import CLASSES, coloured

TEACHER = {"teacher": "timm:test_vit", "teacher_weights": "random", "teacher_size": 48}
SMALL = TEACHER | {"image_size": 32, "batch_size": 9}


def distil(pictures, backbone="vig_ti", epochs=1, offline=False, **values):
    options = {"objective": "distill", "epochs": epochs, "offline": offline}
    return pretrain(backbone, pictures, "student.safetensors", set=SMALL | values, **options)


def test_targets_are_the_teachers_standardised_features_in_the_samples_order():
    inputs, _ = coloured(40)
    samples = np.arange(40)[:3:-1].copy()  # more than one batch
    objective = Distillation(create_backbone("vig_ti", "random"), CLASSES, Distillation.Options(**TEACHER))
    teacher = create_backbone("timm:test_vit", "random")
    features = teacher.features(teacher.normalise(inputs.pixels[samples] / 255))
    expected = (features - features.mean(0)) / features.std(0, correction=0)
    np.testing.assert_allclose(objective.train().targets(inputs, samples), expected, atol=1e-3)


def test_a_student_learns_from_images_without_labels_and_has_no_classifier(pictures):
    flat = pictures.parent / "flat"
    flat.mkdir()
    for index, image in enumerate(sorted(pictures.glob("train/*/*.png"))):
        image.rename(flat / f"{index}.png")
    path = distil(flat, "mobilevig_ti", epochs=8)
    curve = read_tensors(path)[1]["training"]["loss"]
    assert curve[-1] < curve[0] / 2
    assert create_backbone("mobilevig_ti", path).pretrained_classes == 0


def test_the_teacher_sees_each_training_image_once(pictures, monkeypatch):
    seen = []
    load = Distillation._load_teacher

    def watched(self):
        teacher = load(self)
        teacher.model.patch_embed.register_forward_pre_hook(lambda _, given: seen.append(given[0]))
        return teacher

    monkeypatch.setattr(Distillation, "_load_teacher", watched)
    distil(pictures, epochs=2, augment="crop_flip")
    assert torch.cat(seen).shape == (9, 3, 48, 48)


def test_a_run_can_ask_for_distilled_weights(pictures):
    values = {f"pretrain.{key}": value for key, value in (SMALL | {"epochs": 1, "accelerate": True}).items()}
    runs = run("linear", "greedyvig_s", pictures, weights="pretrain:distill", epochs=1, set=values)
    assert runs.status[0] == "ok", runs.error[0]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"teacher": "test_vit"}, "--set teacher=timm:test_vit"),
        ({"teacher": "gin"}, "must read images"),
        ({"teacher": "vihgnn_ti", "teacher_weights": None}, "no released weights"),
        ({"teacher_weights": "mine.pth"}, "weight tag 'mine.pth'"),
    ],
)
def test_an_unusable_teacher_is_refused(pictures, values, message):
    with pytest.raises(BenchmarkError, match=re.escape(message)):
        distil(pictures, **values)


def test_offline_a_teacher_is_not_downloaded(pictures, monkeypatch):
    monkeypatch.delenv("GRAPHPROMPT_OFFLINE")
    monkeypatch.setattr("graphprompt_bench.benchmark.core.download.Remote._download", pytest.fail)
    with pytest.raises(BenchmarkError, match="downloads are off"):
        distil(pictures, offline=True, teacher="vig_s", teacher_weights=None)
