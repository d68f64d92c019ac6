"""The training settings that every method in a table shares."""

from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from graphprompt_bench.benchmark.core.data import Augmentation, Modality
from graphprompt_bench.benchmark.core.options import TypedOptions


class Settings(TypedOptions):
    epochs: PositiveInt = 100
    """Passes over the training part."""
    batch_size: PositiveInt = 32
    """Samples in a step."""
    lr: PositiveFloat = 1e-3
    """The head's learning rate. Each method has its own `prompt_lr`."""
    weight_decay: NonNegativeFloat = 0.0
    """AdamW's decay, on matrices only."""
    schedule: Literal["constant", "cosine"] = "constant"
    """`cosine` warms up over the first tenth of the steps, then decays to zero."""
    augment: Augmentation = "none"
    """Random changes to training images."""
    image_size: int | None = Field(None, ge=16, le=1024)
    """The side that images are resized to. By default, the one the weights were trained at."""
    encoder_mode: Literal["frozen", "train"] = "frozen"
    """`train` turns on the backbone's dropout and lets its batch-norm statistics adapt."""
    accelerate: bool = False
    """For a GPU: bfloat16 and Triton kernels on images, stacked seeds and CUDA graphs on graphs."""


STANDARD: dict[Modality, dict[str, Any]] = {"image": {"schedule": "cosine", "lr": 1e-2}}
_IMAGES_ONLY = ("augment", "image_size")


def standard_settings(modality: Modality, values: dict[str, Any]) -> Settings:
    relevant = {key: value for key, value in values.items() if modality == "image" or key not in _IMAGES_ONLY}
    return Settings.parse(STANDARD.get(modality, {}) | relevant)
