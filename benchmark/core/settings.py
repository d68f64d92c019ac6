"""Training settings. Under the standard protocol, every method in a table has the same."""

from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from graphprompt_bench.benchmark.core.options import TypedOptions

Augmentation = Literal["none", "crop", "crop_flip"]

# The best of many candidates on fewer samples than this is mostly luck.
FEWEST_VALIDATION_SAMPLES = 20


class Settings(TypedOptions):
    """Those of every kind of input. An input kind adds its own in a subclass."""

    epochs: PositiveInt = 100
    """The most passes over the training split."""
    patience: PositiveInt | None = 20
    """Stop after this many epochs in which neither the validation score nor its loss improved."""
    batch_size: PositiveInt = 32
    """Samples in a step."""
    lr: PositiveFloat = 1e-3
    """The head's learning rate. Each method has its own `prompt_lr`."""
    optimiser: Literal["adamw", "sgd", "plain_sgd"] = "adamw"
    """`sgd` has a momentum of 0.9, and `plain_sgd` none."""
    weight_decay: NonNegativeFloat = 0.0
    """Applies to matrices only."""
    schedule: Literal["constant", "cosine", "timm_cosine", "steps"] = "constant"
    """cosine: warm-up, then decay to 0. timm_cosine: VGP's per-epoch cosine. steps: x0.1 at 50% and 72%."""
    warm_up: float = Field(0.1, ge=0, le=1)
    """The fraction of steps that `cosine` warms up for."""
    clip_norm: PositiveFloat | None = None
    """The largest gradient norm."""
    drop_last: bool = False
    """Leave out an epoch's last batch if it is short."""
    head_depth: int = Field(1, ge=1, le=8)
    """Layers in the shared head."""
    head_start: Literal["probe", "random"] = "probe"
    """`probe` first fits the shared head to the untrained prompt's features, until it converges."""
    encoder_mode: Literal["frozen", "train"] = "frozen"
    """`train` turns on the backbone's dropout and lets its batch-norm statistics adapt."""
    choose_from: NonNegativeInt = 0
    """The first epoch that model selection may choose. Epoch 0 is the fitted head, before any step."""
    least_validation: PositiveInt = FEWEST_VALIDATION_SAMPLES
    """With fewer validation samples than this, they choose nothing, and the last epoch is kept."""
    test_every: PositiveInt = 1
    """The epochs between test scores, under a protocol that takes them while training."""
    accelerate: bool = False
    """Faster, and rounds differently: bfloat16 on images and in pre-training; stacked seeds on molecules."""


class GraphSettings(Settings):
    dropout: float | None = Field(None, ge=0, lt=1)
    """A graph encoder's dropout probability in train mode, if not 0.5."""
    noise_rate: float | None = Field(None, gt=0, le=1)
    """Also score a graph prompt under edge noise and feature noise, at four rates up to this."""
    attack_budget: float | None = Field(None, gt=0, le=1)
    """Likewise under a gradient-guided attack that flips up to this fraction of the edges."""


class ImageSettings(Settings):
    image_size: int | None = Field(None, ge=16, le=1024)
    """The side that images are resized to. By default, the one the weights were trained at."""
    crop_fraction: float | None = Field(None, gt=0, le=1)
    """The centre crop's fraction of an image's shorter side, if not the weights'."""
    normalisation: Literal["weights", "imagenet"] = "weights"
    """Whose mean and standard deviation pixels are normalised by."""
    augment: Augmentation = "none"
    """Random changes to training images."""
    mixup: float = Field(0.0, ge=0, le=1)
    """The probability that a batch of images is mixed, by mixup or by cutmix."""
    label_smoothing: float = Field(0.0, ge=0, lt=1)
    """The fraction of each image's label that is spread over all classes."""
    position_bias: bool = True
    """Keep ViG's position term in the choice of neighbours."""
    train_positions: bool = False
    """Train an image backbone's position embedding."""


NOT_FOR_PRETRAINING = {
    "head_depth",
    "encoder_mode",
    "head_start",
    "patience",
    "choose_from",
    "least_validation",
    "test_every",
    "noise_rate",
    "attack_budget",
    "position_bias",
    "train_positions",
}
_ALWAYS_SHOWN = ("epochs", "batch_size", "lr")
_DEFAULTS = {
    key: field.default for kind in (GraphSettings, ImageSettings) for key, field in kind.model_fields.items()
}


def notable_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """What a caption shows: the main settings, and any other that is not at its default."""
    return {
        key: value for key, value in settings.items() if key in _ALWAYS_SHOWN or value != _DEFAULTS.get(key)
    }


def is_setting(key: str) -> bool:
    return key in _DEFAULTS
