"""Images, as normalised tensors of shape (B, 3, S, S)."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from graphprompt_bench.benchmark.core.backbone import ImageBackbone
from graphprompt_bench.benchmark.core.data import ImageView, Inputs, Task
from graphprompt_bench.benchmark.core.input_kind import InputKind, QuickRun
from graphprompt_bench.benchmark.core.ops.norm import BatchNorm
from graphprompt_bench.benchmark.core.registry import register_input_kind
from graphprompt_bench.benchmark.core.settings import ImageSettings
from graphprompt_bench.benchmark.core.weights import Weights
from graphprompt_bench.benchmark.input_kinds.kept_images import KeptImages

HEAD_WIDTH = 1024
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
MIXING_ALPHA = 0.8
PIXELS_A_THREAD = 3 * 224**2 // 2  # enough to keep matrix products efficient
QUICK_IMAGE_SIZE = 64
GPU_SCORING_FACTOR = 8


@register_input_kind("image")
class Images(InputKind):
    settings_type = ImageSettings
    has_costly_samples = True
    quick_run = QuickRun(
        dataset="digits",
        full_dataset="cifar100",
        settings={"epochs": 4},
        stand_in_objective="supervised",
        stand_in_settings={"epochs": 4, "image_size": 32, "batch_size": 64, "schedule": "cosine"},
    )

    settings: ImageSettings
    backbone: ImageBackbone

    @classmethod
    def settings_for(cls, weights: Weights, is_quick_run: bool) -> dict[str, Any]:
        return {
            "image_size": min(QUICK_IMAGE_SIZE, weights.image_size) if is_quick_run else weights.image_size
        }

    @classmethod
    def build_head(cls, width: int, outputs: int, depth: int) -> nn.Module:
        """Linear at depth 1. Hidden layers are those of ViG's classifier."""
        hidden: list[nn.Module] = []
        for _ in range(depth - 1):
            hidden += [nn.Linear(width, HEAD_WIDTH), BatchNorm(HEAD_WIDTH), nn.GELU()]
            width = HEAD_WIDTH
        return nn.Sequential(*hidden, nn.Linear(width, outputs)) if hidden else nn.Linear(width, outputs)

    def configure_backbone(self) -> None:
        backbone, settings = self.backbone, self.settings
        backbone.image_size = settings.image_size or backbone.image_size
        if settings.crop_fraction:
            backbone.weights = replace(backbone.weights, crop_fraction=settings.crop_fraction)
        if settings.normalisation == "imagenet":
            backbone.weights = replace(backbone.weights, mean=IMAGENET_MEAN, std=IMAGENET_STD)
        if not settings.position_bias:
            backbone.drop_position_bias()
        if settings.train_positions:
            backbone.pos_embed.requires_grad_()

    def load(self, inputs: Inputs, groups: Iterable[np.ndarray], seed: int | None = None) -> Iterator[Tensor]:
        backbone = self.backbone
        if seed is not None and self.settings.augment != "none":
            batches = inputs.batches(
                groups, replace(self._view, augmentation=self.settings.augment, seed=seed)
            )
        elif self._is_on_cuda:
            batches = self._kept_images.batches(inputs, groups)
        else:
            batches = inputs.batches(groups, self._view)
        for pixels in batches:
            if self._is_on_cuda and pixels.is_cpu:
                pixels = pixels.pin_memory().to(backbone.device, non_blocking=True)
            yield backbone.normalise(pixels.to(backbone.device) / 255)

    def scoring_batch_size(self, inputs: Inputs) -> int:
        """A GPU spends a small batch waiting for Python, and without gradients it has memory to spare."""
        return self.settings.batch_size * (GPU_SCORING_FACTOR if self._is_on_cuda else 1)

    def is_augmented(self, task: Task) -> bool:
        return self.settings.augment != "none" or self._softens_labels(task)

    def mix(self, inputs: Tensor, labels: Tensor, task: Task) -> tuple[Tensor, Tensor]:
        """Mixup or cutmix, and label smoothing. Class numbers become probabilities."""
        if not self._softens_labels(task):
            return inputs, labels
        from torchvision.transforms import v2

        targets = F.one_hot(labels, task.outputs).to(inputs.dtype)
        if torch.rand(()) < self.settings.mixup:
            mixer = v2.MixUp if torch.rand(()) < 0.5 else v2.CutMix
            inputs, targets = mixer(alpha=MIXING_ALPHA, num_classes=task.outputs)(inputs, labels)
        smoothing = self.settings.label_smoothing
        return inputs, targets * (1 - smoothing) + smoothing / task.outputs

    @contextmanager
    def arithmetic(self) -> Iterator[None]:
        device = self.backbone.device.type
        with torch.autocast(device, torch.bfloat16) if self.settings.accelerate else nullcontext():
            yield

    def micro_batch_size(self, task: Task) -> int | None:
        """On a CPU a few images are as efficient as many, and memory then does not grow with the batch."""
        # The other losses are means over the labels that are present, which micro-batches would reweight.
        if self.backbone.device.type != "cpu" or task.kind != "multiclass":
            return None
        return max(1, PIXELS_A_THREAD * max(2, torch.get_num_threads()) // self.backbone.image_size**2)

    @property
    def _is_on_cuda(self) -> bool:
        return self.backbone.device.type == "cuda"

    @property
    def _view(self) -> ImageView:
        return ImageView(self.backbone.image_size, self.backbone.weights.crop_fraction)

    @cached_property
    def _kept_images(self) -> KeptImages:
        return KeptImages(self._view, self.backbone.device)

    def _softens_labels(self, task: Task) -> bool:
        return task.kind == "multiclass" and bool(self.settings.mixup or self.settings.label_smoothing)
